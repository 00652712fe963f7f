import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DiskMeter } from "../../src/runs/prune/disk-meter.ts";
import { batchRun, CALL_MODEL, standIn } from "../batch/support.ts";
import { tinyDataset } from "../graph/dataset-support.ts";
import { commands, graphFile } from "../graph/support.ts";
import { startServer } from "../server/support.ts";
import { createWorld, until, type World } from "../support/world.ts";
import { openWindow } from "../terminal/tmux.ts";

const prune = async (world: World, ...flags: string[]) =>
  (await world.ok(["prune", "--older-than", "0", "--json", ...flags])).json;
const stateOf = (world: World) => new Database(join(world.tangleHome, "state.db"), { readonly: true });
const names = (items) => items.map(({ name, id }) => name ?? id).sort();
const kinds = (items) => items.map(({ kind }) => kind).sort();
const reasons = ({ kept }) => Object.fromEntries(kept.map(({ name, id, reason }) => [name ?? id, reason]));
const sandboxes = async (world: World) => names((await world.ok(["sandbox", "list", "--json"])).json);

async function stopped(world: World, name: string, script: string, ...flags: string[]) {
  const id = await world.create("--name", name, ...flags);
  await world.exec(name, script);
  await world.ok(["sandbox", "stop", name]);
  return id;
}

test("only sandboxes whose work is safe go unasked", async () => {
  await using world = createWorld({ ordinary: true });
  const from = ["--from", await world.repo()];
  for (const name of ["applied", "branched", "edited-since", "changed"])
    await stopped(world, name, `echo 1 > ${name}`, ...from);
  await stopped(world, "clean", "true", ...from);
  await stopped(world, "stashed", "echo 1 > README.md; git stash -q", ...from);
  const broken = await stopped(world, "broken", "true", ...from);
  await world.ok(["sandbox", "apply", "branched", "--branch", "b"]);
  for (const name of ["applied", "edited-since"]) await world.ok(["sandbox", "apply", name]);
  await world.exec("edited-since", "echo 2 > edited-since");
  await world.ok(["engine", "stop"]);
  const folder = join(world.tangleHome, "sandboxes", broken);
  rmSync(folder, { recursive: true });
  await Bun.write(folder, "not a folder");
  await world.create("--name", "running");
  await world.ok(["use", "clean"]);

  expect((await world.ok(["prune"])).stdout).toContain("Kept 7 items used in the last 7d");
  const beforeLooking = Date.now();
  const dry = await prune(world, "--dry-run");
  expect(names(dry.removed)).toEqual(["applied", "branched", "clean"]);
  expect(reasons(dry)).toEqual({
    changed: "1 changed file not applied",
    "edited-since": "1 changed file not applied",
    stashed: expect.stringContaining("stash"),
    broken: expect.stringContaining("could not be read"),
    running: "sandbox running is running",
  });
  expect(await sandboxes(world)).toHaveLength(8);
  using database = stateOf(world);
  const [[lastUse]] = database.query("SELECT max(doc ->> 'usedAt') FROM sandboxes WHERE name != 'running'").values();
  expect(lastUse, "looking is no use").toBeWithin(1, beforeLooking);

  expect(names((await prune(world)).removed)).toEqual(names(dry.removed));
  expect(await Bun.file(join(world.tangleHome, "config.json")).text()).not.toContain("activeSandbox");
  expect(await world.exec("changed", "cat README.md changed")).toBe("hello\n1\n");
  await prune(world, "--force");
  expect(await sandboxes(world)).toEqual(["changed", "running"]);
});

test("the size that it promises is the size that the disk gets back", async () => {
  await using world = createWorld();
  const repo = await world.repo({ data: crypto.getRandomValues(new Uint8Array(60_000)).toHex() });
  const fill = "head -c 3000000 /dev/urandom > ~/big; ln ~/big ~/again";
  await stopped(world, "big", fill, "--from", repo, "--setup", "mkdir node_modules; echo 1 > node_modules/a");
  const used = async () =>
    Number(
      (await world.sh("du -scB1 sandboxes/* layers/* snapshots/* setups/*", world.tangleHome)).match(
        /(\d+)\ttotal/,
      )?.[1],
    );
  const dry = await prune(world, "--dry-run", "--force");
  expect(dry.freedBytes).toBe(await used());
  expect(dry.freedBytes).toBeWithin(3e6, 6e6);
  expect(kinds(dry.removed)).toEqual(["sandbox", "setups", "snapshots"]);
  expect(await prune(world, "--force")).toEqual({ ...dry, dryRun: false });
  for (const folder of ["sandboxes", "layers", "snapshots", "setups"])
    expect(readdirSync(join(world.tangleHome, folder))).toEqual([]);

  await world.sh("mkdir a b; head -c 1000000 /dev/urandom > a/file; ln a/file b/file");
  const meter = new DiskMeter();
  expect(await meter.measure(join(world.home, "a")), "b still holds it").toBeLessThan(1e5);
  await world.sh("rm -r a");
  expect(await meter.measure(join(world.home, "b"))).toBeGreaterThan(1e6);
});

test("each kind of run stays until its work is applied, and then leaves no record", async () => {
  await using world = createWorld();
  standIn(world, `echo 1 > "$prompt.txt"\n${CALL_MODEL}\nanswer done`);
  const moves = [
    { tool: "spawn_worker", input: { task: "supervised" } },
    { tool: "await_event", input: {} },
    { tool: "submit_result", input: { summary: "Done." } },
  ];
  world.model.setScript(({ tools, toolResults }) =>
    tools.includes("spawn_worker") ? moves[toolResults.length] : { text: "Done." },
  );
  const cwd = await world.repo();
  const json = async (...args: string[]) => (await world.tangle([...args, "--json"], { cwd })).json;
  const graph = (run: string) => graphFile(world, { nodes: commands({ work: run }), entry: ["work"] });
  const { batchId } = (await world.ok(batchRun(1, "--from", cwd))).json;
  const { runId } = await json("graph", "run", graph("echo 1 > graph.txt; echo 0"), "--from", cwd);
  const { sandboxId } = await json("supervise", "Work");
  world.write(".", { "agents.json": JSON.stringify([{ agentId: "one", harness: "claude-code" }]) });
  await world.ok(["fleet", "run", "fleet", "--agents", "agents.json", "--from", cwd, "--fleet-id", "f"]);
  const { evidenceFolder } = await json("graph", "improve", graph("echo 0"), tinyDataset(world, "set", ["train/a"]));
  await world.ok(["engine", "stop"]);

  const first = await prune(world);
  expect(kinds(first.kept)).toEqual(["batch", "fleet-diffs", "graph-run", "supervised-run"]);
  for (const { reason } of first.kept) expect(reason).toContain("not applied");
  expect(kinds(first.removed)).toContain("measurement");
  expect(existsSync(evidenceFolder)).toBe(false);

  await world.ok(["batch", "apply", batchId, "t0", "a"]);
  await world.ok(["graph", "apply", runId]);
  await world.ok(["fleet", "apply", "f", "one", "--branch", "fleet"]);
  await world.ok(["sandbox", "apply", sandboxId]);
  await world.ok(["sandbox", "stop", sandboxId]);
  expect((await world.ok(["prune", "--json"])).json.removed).toEqual([]);
  expect((await prune(world)).kept).toEqual([]);
  using database = stateOf(world);
  const tables = database.query("SELECT name FROM sqlite_schema WHERE type = 'table'").values().flat();
  expect(tables.filter((table) => database.query(`SELECT 1 FROM ${table}`).get())).toEqual([
    "home",
    "reports",
    "usage",
    "usageByDay",
  ]);
});

test("--force spares running work and fleets, and runs that can go on need it", async () => {
  await using world = createWorld();
  standIn(world, `${CALL_MODEL}\nanswer done`);
  const failing = { nodes: commands({ work: "echo 0" }), entry: ["work"], check: { pointer: "/no", exists: true } };
  await world.tangle(["graph", "run", graphFile(world, failing)]);
  await world.ok(["fleet", "create", "--fleet-id", "f"]);
  const release = Promise.withResolvers<{ text: string }>();
  world.model.setScript(() => release.promise);
  const cut = world.start(batchRun(1, "--idempotency-key", "cut"));
  const supervised = world.start(["supervise", "Work"], { cwd: await world.repo() });
  await until(() => world.model.requests.length === 2);
  expect(reasons(await prune(world, "--dry-run"))).toMatchObject({ cut: "it is running" });
  supervised.child.kill("SIGKILL");
  cut.child.kill("SIGKILL");
  await world.killEngine();
  const running = world.start(batchRun(1, "--idempotency-key", "live"));
  await until(() => world.model.requests.length === 3);

  const unfinished = (await prune(world)).kept.filter(({ reason }) => reason === "it can still go on");
  expect(kinds(unfinished)).toEqual(["batch", "graph-run", "supervised-run"]);
  const forced = await prune(world, "--force");
  expect(kinds(forced.removed)).toEqual(kinds(unfinished));
  expect(Object.values(reasons(forced)).sort()).toEqual([
    "it belongs to fleet f",
    "it is running",
    "other work is running, and may need them",
  ]);
  release.resolve({ text: "Done." });
  expect((await running.finished).exitCode).toBe(0);
});

test("a terminal is asked before unapplied work goes", async () => {
  await using world = createWorld();
  await using window = await openWindow(world);
  await stopped(world, "draft", "echo 1 > new");
  for (const [key, left] of [
    ["Enter", ["draft"]],
    ["y", []],
  ]) {
    const ended = await window.tangle("prune", "--older-than", "0");
    expect(await window.sees("lose that work?")).toContain("1 changed file not applied");
    await window.press(key);
    expect((await ended()).exitCode).toBe(0);
    expect(await sandboxes(world)).toEqual(left);
  }
});

test("through a server it prunes only the caller's work", async () => {
  await using server = await startServer();
  const [alice, bob] = [await server.client("alice"), await server.client("bob")];
  for (const user of [alice, bob]) await stopped(user, "old", "true");
  expect(names((await prune(alice)).removed)).toContain("old");
  expect([await sandboxes(alice), await sandboxes(bob)]).toEqual([[], ["old"]]);
});
