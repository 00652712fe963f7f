import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { createWorld, until, type World } from "../support/world.ts";

const fleetOf =
  (world: World) =>
  async (...args: string[]) =>
    (await world.ok(["--json", "fleet", ...args])).json;
const sandboxes = async (world: World) => (await world.ok(["sandbox", "list", "--json"])).json;

test("a spec layers each machine over its defaults, and usage and cost are measured", async () => {
  await using world = createWorld();
  const fleet = fleetOf(world);
  const machines = [{ machineId: "a" }, { machineId: "b", env: { WHO: "own" } }];
  world.write(".", { "spec.json": JSON.stringify({ fleetId: "f", defaults: { env: { WHO: "all" } }, machines }) });
  await fleet("create", "--spec", "spec.json", "--max-lifetime", "1800");
  const ran = await world.tangle(["--json", "fleet", "exec", "f", "echo $WHO; test $WHO = all"]);
  expect(ran.json.results).toMatchObject([
    { machineId: "a", ok: true, result: { stdout: "all\n" } },
    { machineId: "b", ok: false, result: { stdout: "own\n", exitCode: 1 } },
  ]);
  expect(ran.exitCode).toBe(1);
  const { usage, insights } = await fleet("usage", "f");
  expect([usage.runningMachines, usage.commands, insights.failureRate]).toEqual([2, 2, 0.5]);
  world.write(".tangle", { "config.json": '{"computeRates":{"machineHour":3}}' });
  const { estimate } = await fleet("cost", "f");
  expect(estimate).toMatchObject({ hourlyUsd: 6, estimatedMaxLifetimeUsd: 3 });
  expect(estimate.computeCostUsd).toBeGreaterThan(0);
  for (const [command, shown] of Object.entries({ list: "running", get: "running", usage: "2", cost: "$6" }))
    expect((await world.ok(["fleet", command, "f"])).stdout).toContain(shown);
  expect((await world.ok(["fleet", "capabilities"])).stdout).toContain("local");
});

test("reconcile drops a lost machine, and workspace reconcile starts a stopped one", async () => {
  await using world = createWorld();
  const fleet = fleetOf(world);
  const { machines } = await fleet("create", "--fleet-id", "f", "--count", "2");
  await world.ok(["sandbox", "delete", "--force", machines[0].sandboxId]);
  expect(await fleet("reconcile", "--dry-run")).toMatchObject({ orphaned: 1, removed: 0 });
  expect(await fleet("list", "f", "--status", "deleted")).toMatchObject([{ machineId: "worker-0" }]);
  expect(await fleet("reconcile")).toMatchObject({ orphaned: 1, removed: 1 });
  await world.ok(["engine", "stop"]);
  expect(await fleet("list", "f")).toMatchObject([{ machineId: "worker-1", status: "stopped" }]);
  expect((await fleet("workspace", "reconcile", "f")).machines).toMatchObject([{ mounted: true, remounted: true }]);
  expect(await fleet("list", "f")).toMatchObject([{ status: "running" }]);
});

test("reap deletes only the fleets whose lifetime is over", async () => {
  await using world = createWorld();
  const fleet = fleetOf(world);
  await fleet("create", "--fleet-id", "brief", "--max-lifetime", "1");
  const { machines } = await fleet("create", "--fleet-id", "lasting");
  await until(async () => (await fleet("reap", "--dry-run")).expired === 1);
  expect((await world.tangle(["--json", "fleet", "exec", "brief", "true"])).json.error.code).toBe("INVALID_STATE");
  expect((await fleet("reap")).fleets).toMatchObject([{ fleetId: "brief", deleted: true }]);
  expect(readdirSync(`${world.tangleHome}/sandboxes`)).toEqual([machines[0].sandboxId]);
});

test("reap keeps an expired fleet until its work is applied", async () => {
  await using world = createWorld();
  const fleet = fleetOf(world);
  const { machines } = await fleet("create", "--fleet-id", "f", "--max-lifetime", "1", "--from", await world.repo());
  const { sandboxId } = machines[0];
  await until(async () => (await fleet("reap", "--dry-run")).expired === 1);
  await until(async () => (await world.tangle(["exec", sandboxId, "--", "touch", "work"])).exitCode === 0);
  expect((await fleet("reap")).fleets).toMatchObject([
    { deleted: false, kept: expect.stringContaining("not applied") },
  ]);
  await until(async () => (await world.tangle(["sandbox", "apply", sandboxId])).exitCode === 0);
  expect(await fleet("reap")).toMatchObject({ deleted: 1 });
});

test("Ctrl-C during creation leaves no machine", async () => {
  await using world = createWorld();
  const creating = world.start(["fleet", "create", "--count", "1000"]);
  await until(async () => (await sandboxes(world)).length > 1);
  creating.child.kill("SIGINT");
  expect((await creating.finished).exitCode).toBe(130);
  expect(await sandboxes(world)).toEqual([]);
});

test("what cannot be made is refused by name, and leaves nothing", async () => {
  await using world = createWorld();
  const machines = [{ machineId: "a" }, { machineId: "b" }];
  world.write(".", {
    "twice.json": JSON.stringify({ machines: [machines[0], machines[0]] }),
    "over.json": JSON.stringify({ machines, policy: { maxMachines: 1 } }),
  });
  const refusals = [
    ["--spec twice.json", "same machineId"],
    ["--spec over.json", "maxMachines"],
    ["--runtime firecracker", "firecracker"],
    ["--accelerator-count 1", "accelerator"],
    ["--gpu-provider x", "--gpu-provider"],
  ];
  for (const [flags, named] of refusals) {
    const { exitCode, stderr } = await world.tangle(["fleet", "create", ...flags.split(" ")]);
    expect(stderr).toContain(named);
    expect(exitCode).not.toBe(0);
  }
  expect(await sandboxes(world)).toEqual([]);
});

test("a token is stored hashed, fits one fleet, and expires", async () => {
  await using world = createWorld();
  const fleet = fleetOf(world);
  for (const id of ["f", "other"]) await fleet("create", "--fleet-id", id);
  const { token } = await fleet("token", "f");
  const options = { headers: { authorization: `Bearer ${token}` }, unix: `${world.tangleHome}/engine.sock` };
  const ask = async (path: string) => (await fetch(`http://engine/v1/${path}`, options)).status;
  expect([await ask("fleets/f"), await ask("fleets/other"), await ask("sandboxes")]).toEqual([200, 403, 403]);
  await world.ok(["engine", "stop"]);
  {
    using database = new Database(`${world.tangleHome}/state.db`);
    expect(JSON.stringify(database.query("SELECT * FROM fleetTokens").all())).not.toContain(token);
    database.run("UPDATE fleetTokens SET doc = json_set(doc, '$.expiresAt', ?)", [Date.now()]);
  }
  await fleet("get", "f");
  expect(await ask("fleets/f")).toBe(401);
});
