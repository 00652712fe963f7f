// A runaway among neighbours. Each writes to a small tmpfs or under a small limit, and stops by itself.
import { expect, test } from "bun:test";
import { statfsSync } from "node:fs";
import { join } from "node:path";
import { standIn } from "../batch/support.ts";
import { hold } from "../drivers/limits.ts";
import { mountSmallDisk } from "../faults/small-disk.ts";
import { createWorld, until } from "../support/world.ts";

const MIB = 2 ** 20;
/** Writes 1,000 MB at most, slowly enough for a busy machine. */
const FLOOD = "for i in $(seq 250); do head -c 4M /dev/zero >> debug.log; sleep 0.01; done";

const batchOf = (tasks: Record<string, string>, concurrency = 4) => [
  ...["batch", "run", "--backend", "a=claude-code", "--concurrency", String(concurrency), "--json"],
  ...Object.entries(tasks).flatMap(([id, script]) => ["--task", `${id}=${script}`]),
];
type Result = { taskId: string; status: string; errorCode?: string; retries: number };
const outcomes = (results: Result[]) => results.map((one) => [one.taskId, one.status, one.errorCode, one.retries]);

test("a task or a check that passes a limit fails with that cause, and keeps its work but for the flood", async () => {
  await using world = createWorld();
  standIn(world, 'sh -c "$prompt"; answer done');
  const tasks = {
    disk: "echo work > fix.txt; head -c 30M /dev/urandom >> README.md; sleep 30",
    commit:
      "echo work > fix.txt; head -c 8M /dev/urandom > dump; git add -A; git -c user.name=A -c user.email=a@b commit -qm All; head -c 6M /dev/zero > /tmp/more; sleep 30",
    memory: `echo work > fix.txt; ${hold(300)}`,
    check: "touch hungry",
    calm: "echo work > fix.txt",
  };
  const flags = ["--disk", "0.02", "--memory", "200", "--verify", `test ! -e hungry || ${hold(300)}`];
  const { json } = await world.tangle([...batchOf(tasks), "--from", await world.repo(), ...flags]);
  expect(outcomes(json.results)).toEqual([
    ["disk", "failed", "DISK_LIMIT", 0],
    ["commit", "failed", "DISK_LIMIT", 0],
    ["memory", "failed", "MEMORY_LIMIT", 0],
    ["check", "failed", "MEMORY_LIMIT", 0],
    ["calm", "passed", undefined, 0],
  ]);
  for (const { changes } of json.results.slice(0, 3)) expect(changes).toMatchObject({ files: 1, additions: 1 });
  expect(Number.parseInt(await world.sh("du -sm --exclude=sandboxes --exclude='*.db*' .tangle"), 10)).toBeLessThan(8);
  expect(json.results[0].notes[0]).toContain("README.md");
  expect(await world.exec(json.results[0].sandboxId, "cat fix.txt")).toBe("work\n");
});

test("with no flags, a batch's floods fail one after another, and leave the disk as it was", async () => {
  await using disk = await mountSmallDisk(512 * MIB);
  await using world = createWorld({ build: disk.build, env: { TANGLE_HOME: join(disk.path, "home") } });
  standIn(world, 'sh -c "$prompt"; answer done');
  const tasks = { first: `echo work > fix.txt; ${FLOOD}`, second: FLOOD, calm: "head -c 100M /dev/zero > ~/build" };
  const { json } = await world.tangle([...batchOf(tasks, 1), "--from", await world.repo()]);
  expect(json.results.map(({ errorCode }: Result) => errorCode)).toEqual(["DISK_LIMIT", "DISK_LIMIT", undefined]);
  expect(json.results[0]).toMatchObject({ changes: { files: 1 }, notes: [expect.stringContaining("deleted")] });
  const { bavail, bsize } = statfsSync(disk.fromOutside);
  expect(bavail * bsize).toBeGreaterThan(480 * MIB);
});

test("with no flags, several floods at once leave room for a neighbour", async () => {
  await using disk = await mountSmallDisk(512 * MIB);
  await using world = createWorld({ build: disk.build, env: { TANGLE_HOME: join(disk.path, "home") } });
  const [calm, ...floods] = await Promise.all([1, 2, 3, 4].map(() => world.create()));
  const neighbour = world.start([
    "exec",
    calm,
    "--",
    "head -c 40M /dev/zero > a; echo ready; until [ -e go ]; do sleep 0.1; done; cp a b",
  ]);
  await until(() => neighbour.output("stdout"));
  const runs = await Promise.all(floods.map((box) => world.tangle(["exec", box, "--json", "--", FLOOD])));
  expect(runs.map(({ json }) => json.error?.code)).toEqual(floods.map(() => "DISK_LIMIT"));
  expect(statfsSync(disk.fromOutside).bavail).toBeGreaterThan(0);

  await world.exec(floods[0], "rm debug.log");
  await world.exec(calm, "touch go");
  expect((await neighbour.finished).exitCode).toBe(0);
});

test("a sandbox that is over its limit can be looked at and cleared up, but cannot go on growing", async () => {
  await using world = createWorld();
  const box = await world.create("--disk", "0.02", "--from", await world.repo());
  const exec = (script: string) => world.tangle(["exec", box, "--", script]);
  await exec("echo work > fix.txt; (sleep 0.2; head -c 30M /dev/urandom > dump) > /dev/null 2>&1 &");
  const get = async () => (await world.ok(["sandbox", "get", box])).stdout;
  expect(await until(async () => (await get()).match(/stopped.*passed its disk limit.*/s)?.[0])).toContain("0.02 GB");

  const diff = await world.ok(["sandbox", "diff", box]);
  expect(diff.stdout).toContain("+work");
  expect(diff.stdout).not.toContain("dump");
  expect(diff.stderr).toContain("dump");
  expect((await exec("head -c 30M /dev/zero > more; sleep 30")).stderr).toContain("--disk");
  await world.exec(box, "rm dump more; head -c 2M /dev/urandom > wanted");
  expect((await world.ok(["sandbox", "diff", box])).stdout).toContain("wanted");
});

test("set-up has the sandbox's limits, and a command killed for memory exits 137", async () => {
  // On a disk of its own, where no other test's deletions hide what a short command wrote.
  await using disk = await mountSmallDisk(512 * MIB);
  await using world = createWorld({ build: disk.build, env: { TANGLE_HOME: join(disk.path, "home") } });
  const setup = ["--from", await world.repo(), "--setup", "head -c 12M /dev/zero > big"];
  expect((await world.tangle(["sandbox", "create", "--disk", "0.01", "--json", ...setup])).json.error.code).toBe(
    "DISK_LIMIT",
  );
  const { exitCode, stderr } = await world.tangle(["exec", await world.create("--memory", "100"), "--", hold(200)]);
  expect([exitCode, stderr]).toEqual([137, expect.stringContaining("memory limit of 100 MB")]);
});

test("a graph's node and a fleet's agent fail with the limit that their command was given", async () => {
  await using world = createWorld();
  standIn(world, 'sh -c "$prompt"; answer done');
  const flags = ["--from", await world.repo(), "--memory", "100", "--json"];
  const graph = await world.tangle(["graph", "run", "fix-until-green", "--param", `test=${hold(200)}`, ...flags]);
  expect(graph.json.error.code).toBe("MEMORY_LIMIT");

  const agents = [{ task: hold(200) }, { task: "true" }];
  world.write(".", { "agents.json": JSON.stringify(agents) });
  const fleet = await world.tangle(["fleet", "run", "--agents", "agents.json", "--harness", "claude-code", ...flags]);
  expect(fleet.json.results.map(({ errorCode }: Result) => errorCode)).toEqual(["MEMORY_LIMIT", undefined]);
});
