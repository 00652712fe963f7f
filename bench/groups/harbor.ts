// The same tasks through Harbor and through tangle, on one dockerd. A reward that differs ends the run.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { HARBOR_BIN } from "../../scripts/paths.mjs";
import { ScriptError } from "../../scripts/programs.mjs";
import { COMPOSE_BIN } from "../../scripts/setup/infra/harbor.mjs";
import { expectedRewards, type Rewards, rewardsIn, samplesWhere, writeTasks } from "../../test/batch/harbor-tasks.ts";
import { startDockerd } from "../../test/infra/support/daemons.ts";
import { DEBIAN_PATH } from "../../test/infra/support/paths.ts";
import type { Bench, Group, Row } from "../benchmark.ts";
import { atLeastTimesFaster, type Timing } from "../compare.ts";

/** Harbor's default. */
const AT_ONCE = 4;

type Runner = (folder: string) => Promise<Rewards>;

function harborIn({ world, run }: Bench): Runner {
  world.write(".docker", { "config.json": JSON.stringify({ cliPluginsExtraDirs: [COMPOSE_BIN] }) });
  const env = { PATH: `${COMPOSE_BIN}:${DEBIAN_PATH}`, HARBOR_TELEMETRY: "0", LITELLM_LOCAL_MODEL_COST_MAP: "True" };
  return async (path) => {
    const jobs = `${path}-jobs`;
    const job = {
      jobs_dir: jobs,
      n_concurrent_trials: AT_ONCE,
      agents: [{ name: "oracle" }, { name: "nop" }],
      datasets: [{ path }],
    };
    await Bun.write(`${path}.json`, JSON.stringify(job));
    await run([join(HARBOR_BIN, "harbor"), "run", "--config", `${path}.json`, "--quiet", "--yes"], { env });
    const rewards: Rewards = {};
    for (const file of new Bun.Glob("*/*/result.json").scanSync({ cwd: jobs, absolute: true })) {
      const { task_name, agent_info, verifier_result, exception_info } = JSON.parse(readFileSync(file, "utf8"));
      // Only these are the task's own doing.
      if (exception_info && !/Reward|Verifier|Timeout|ExitCode/.test(exception_info.exception_type))
        throw new ScriptError(`Harbor could not run ${task_name}: ${exception_info.exception_message}`);
      rewards[`${task_name}/${agent_info.name.replace("nop", "none")}`] = verifier_result?.rewards.reward ?? null;
    }
    return rewards;
  };
}

export const harbor: Group = async function* (bench) {
  const { world } = bench;
  await using daemon = await startDockerd();
  world.env.DOCKER_HOST = daemon.host;
  const image = await daemon.importImage("tools");
  const tangleOn =
    (runtime: string): Runner =>
    async (folder) => {
      const flags = ["--backend", "oracle", "--backend", "none", "--concurrency", `${AT_ONCE}`, "--runtime", runtime];
      return rewardsIn((await world.tangle(["batch", "run", "--tasks", folder, ...flags, "--json"])).json);
    };
  let folders = 0;

  /** The whole command's time, for each execution. */
  async function measure(name: string, runner: Runner, tasks: string[]): Promise<Timing> {
    const folder = writeTasks(join(world.home, `tasks-${++folders}`), tasks, image);
    const startedAt = performance.now();
    const rewards = await runner(folder);
    const each = (performance.now() - startedAt) / (tasks.length * 2);
    console.error(`  ${name}: ${tasks.length} tasks, ${each.toFixed(0)} ms an execution`);
    const wrong = Object.entries(expectedRewards(tasks)).filter(([key, reward]) => rewards[key] !== reward);
    if (wrong.length > 0)
      throw new ScriptError(
        wrong.map(([key, reward]) => `${name}: ${key} got ${rewards[key]}, not ${reward}`).join("\n"),
      );
    return { name, samples: [each] };
  }

  const [quick, slow] = [samplesWhere(({ isSlow }) => !isSlow), samplesWhere(({ isSlow }) => isSlow)];
  const plain = samplesWhere(({ isSlow, needsImage }) => !isSlow && !needsImage);
  const [docker, local, theirs] = [tangleOn("docker"), tangleOn("local"), harborIn(bench)];
  // Not compared, as these wait. They also warm both programs.
  await Promise.all([docker, local, theirs].map((runner) => measure("time limits", runner, slow)));
  const onLocal = await measure("a Harbor task on local", local, plain);
  const first = await measure("a Harbor task on docker, with its build", docker, quick);
  const again = await measure("the same, with its image built", docker, quick);
  const against = await measure("harbor run", theirs, quick);
  const count = (quick.length + slow.length) * 2;
  const agreed: Row = { what: "Rewards that agree with Harbor's", ours: `${count} of ${count}`, result: "all" };
  yield { ...agreed, target: { text: "all", met: true } };
  yield atLeastTimesFaster(5, first, against);
  yield { ...atLeastTimesFaster(5, again, against), target: undefined };
  yield atLeastTimesFaster(25, onLocal, against);
};
