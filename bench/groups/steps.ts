import { join } from "node:path";
import { ScriptError } from "../../scripts/programs.mjs";
import { CALLER_HEADER } from "../../src/base/local-engine.ts";
import { shellThenSay } from "../../test/support/scripted-model.ts";
import type { Group } from "../benchmark.ts";
import { atMostTimes, interleave } from "../compare.ts";
import { largeRepository, pathOf } from "../large-repository.ts";

const STEPS = 50;

export const steps: Group = async function* ({ world }) {
  const repository = await largeRepository(world, 10_000, 100);
  const commands = Array.from({ length: STEPS }, (_, step) => `echo more >> ${pathOf(step * 199)}`);
  world.model.setScript(shellThenSay(commands, "Done."));
  const box = await world.create("--from", repository, "--backend", "claude-code");

  /** A turn that belongs to no run has no steps. */
  async function runWithout() {
    const response = await fetch(`http://engine/v1/sandboxes/${box}/runtime/agents/run/stream`, {
      unix: join(world.tangleHome, "engine.sock"),
      method: "POST",
      headers: { [CALLER_HEADER]: btoa(JSON.stringify(world.env)) },
      body: JSON.stringify({ parts: [{ type: "text", text: btoa("Work") }] }),
    });
    const events = await response.text();
    if (!events.includes("Done.")) throw new ScriptError(`The turn did not end: ${events.slice(-500)}`);
  }
  let runId = "";
  async function runOurs() {
    ({ runId } = (await world.ok(["agent", "prompt", box, "Work", "--json"])).json);
  }
  async function requireCheckpoints() {
    const { steps: listed } = (await world.ok(["runs", "show", runId, "--json"])).json;
    const kept = listed.filter(({ changedCount }) => changedCount === 1).length;
    if (kept !== STEPS) throw new ScriptError(`${kept} of ${STEPS} steps have a checkpoint of their own`);
  }
  const [without, ours] = await interleave(
    7,
    [
      { name: "with no checkpoints", run: runWithout },
      { name: `a turn of ${STEPS} steps, each kept, 10,000 files`, run: runOurs, after: requireCheckpoints },
    ],
    1,
  );
  yield atMostTimes(1.1, ours, without);
};
