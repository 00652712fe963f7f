import { readFileSync } from "node:fs";
import { join } from "node:path";
import { standIn } from "../../test/batch/support.ts";
import type { Bench, Group, Row } from "../benchmark.ts";
import { atLeastTimesFaster, interleave, type Timing } from "../compare.ts";

const LARGE_FILES = 10_000;
const FURTHER_SANDBOXES = 21;
const BATCH = ["batch", "run", "--backend", "a=claude-code", "--task", "t=Work", "--json"];

/** On a new engine, so that its peak memory is this batch's. */
async function measureBatch({ world, tangle }: Bench, executions: number) {
  await tangle("engine", "stop");
  await tangle("sandbox", "list");
  const startedAt = performance.now();
  await tangle(...BATCH, "--from", ".", "--reps", String(executions));
  const seconds = (performance.now() - startedAt) / 1000;
  const status = readFileSync(`/proc/${await world.enginePid()}/status`, "utf8");
  return { seconds, megabytes: (Number(status.match(/^VmHWM:\s+(\d+)/m)?.[1]) * 1024) / 1e6 };
}

function growth(what: string, unit: string, small: number, large: number, limit: number): Row {
  const ratio = large / small;
  const [ours, against] = [`${large.toFixed(1)} ${unit}`, `200 executions: ${small.toFixed(1)} ${unit}`];
  return { what, ours, against, result: `${ratio.toFixed(2)}×`, target: { text: `≤ ${limit}×`, met: ratio <= limit } };
}

/** From each `task.started` to the moment that its agent is running in the workspace, by the agent's own clock. */
async function timeFurtherSandboxes({ world }: Bench, repository: string): Promise<[start: Timing, whole: Timing]> {
  standIn(world, 'now=$(date +%s%3N); echo more >> 0/0.txt; answer "$now"');
  const flags = ["--from", repository, "--reps", String(FURTHER_SANDBOXES + 1), "--concurrency", "1", "--stream"];
  const child = Bun.spawn([world.binary, ...BATCH, ...flags], { env: world.env, stderr: "pipe" });
  const starts: number[] = [];
  for await (const bytes of child.stderr) {
    for (const _ of Buffer.from(bytes)
      .toString()
      .matchAll(/^task\.started/gm))
      starts.push(Date.now());
  }
  const { results, totalFailure } = await child.stdout.json();
  if (totalFailure !== 0) throw new Error("A timed execution did not pass");
  const rising = (samples: number[]) => samples.slice(1).sort((a, b) => a - b);
  return [
    { name: "a further sandbox in a batch", samples: rising(starts.map((at, n) => Number(results[n].response) - at)) },
    { name: "the same, with its diff and removal", samples: rising(starts.slice(1).map((at, n) => at - starts[n])) },
  ];
}

export const batch: Group = async function* (bench) {
  const { world, run, tangle } = bench;
  standIn(world, 'echo "$prompt" > work.txt; answer Done');
  // A machine's speed drifts over minutes, so the small batch runs on both sides of the large one.
  const before = await measureBatch(bench, 200);
  const large = await measureBatch(bench, 2000);
  const after = await measureBatch(bench, 200);
  const small = (figure: keyof typeof large) => (before[figure] + after[figure]) / 2;
  yield growth("2,000 executions, time", "s", small("seconds"), large.seconds, 11);
  yield growth("2,000 executions, engine's peak memory", "MB", small("megabytes"), large.megabytes, 1.5);

  const files = Array.from({ length: LARGE_FILES }, (_, n) => [
    `${n % 100}/${n}.txt`,
    `${n}\n`.repeat(4096).slice(0, 4096),
  ]);
  const repository = await world.repo(Object.fromEntries(files));
  await world.sh("git gc --quiet", repository);
  const worktree = join(world.home, "worktree");
  const [theirs, create] = await interleave(7, [
    {
      name: "git worktree add",
      run: () => run(["git", "-C", repository, "worktree", "add", "--detach", worktree]),
      after: () => run(["git", "-C", repository, "worktree", "remove", worktree]),
    },
    {
      name: "a further `sandbox create --from`",
      run: () => tangle("sandbox", "create", "--name", "new", "--from", repository),
      after: () => tangle("sandbox", "delete", "--force", "new"),
    },
  ]);
  const [start, whole] = await timeFurtherSandboxes(bench, repository);
  yield atLeastTimesFaster(10, start, theirs);
  for (const timing of [whole, create]) yield { ...atLeastTimesFaster(10, timing, theirs), target: undefined };
};
