import { join } from "node:path";
import { ScriptError } from "../../scripts/programs.mjs";
import { shellThenSay } from "../../test/support/scripted-model.ts";
import type { Group } from "../benchmark.ts";
import { atMostTimes, type Contender, interleave } from "../compare.ts";
import { copyRun } from "../stored-runs.ts";

export const runs: Group = async function* ({ world, repository }) {
  world.model.setScript(shellThenSay(["echo new > note"], "Done."));
  await using engines = new AsyncDisposableStack();

  async function listing(count: number): Promise<Contender> {
    const home = join(world.home, `runs-${count}`);
    const options = { cwd: repository, env: { TANGLE_HOME: home, TANGLE_CHECK_REPLIES: undefined } };
    const stop = async (): Promise<void> => void (await world.ok(["engine", "stop", "--force"], options));
    const { json } = await world.ok(["agent", "prompt", "Work", "--from", ".", "--harness", "pi", "--json"], options);
    await stop();
    copyRun(home, json.runId, count - 1);
    engines.defer(stop);
    const { runs } = (await world.ok(["runs", "list", "--limit", "20000", "--json"], options)).json;
    if (runs.length !== count) throw new ScriptError(`${runs.length} runs are listed, not ${count}`);
    return { name: `runs list, ${count} stored`, run: () => world.ok(["runs", "list"], options) };
  }

  const [few, many] = await interleave(31, [await listing(10), await listing(10_000)]);
  yield atMostTimes(2, many, few);
};
