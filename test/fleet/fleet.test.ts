import { expect, test } from "bun:test";
import { standIn } from "../batch/support.ts";
import { createWorld, processesWith, uniqueSeconds, until } from "../support/world.ts";

test("a fleet rolls back, runs commands, restores with an undo, and scopes tokens", async () => {
  await using world = createWorld();
  const fleet = async (...args: string[]) => (await world.ok(["--json", "fleet", ...args])).json;
  const files = async () =>
    (await fleet("exec", "f", "ls")).results.map(({ result }: { result: { stdout: string } }) => result.stdout);
  await fleet("create", "--fleet-id", "f", "--coordinator");
  expect((await world.tangle(["fleet", "create", "--fleet-id", "f"])).exitCode).toBe(1);
  expect((await world.ok(["sandbox", "list", "--json"])).json).toHaveLength(2);
  await fleet("exec", "f", "touch a", "--machine", "coordinator");
  await fleet("exec", "f", "touch b", "--machine", "worker-0");
  const { snapshot } = await fleet("workspace", "snapshot", "f");
  const { previousSnapshotId } = await fleet("workspace", "restore", "f", snapshot.snapshotId);
  expect(await files()).toEqual(["a\n", "a\n"]);
  await fleet("workspace", "restore", "f", previousSnapshotId);
  expect(await files()).toEqual(["a\n", "b\n"]);
  expect((await fleet("cost", "f")).estimate.hourlyUsd).toBeNull();
  const headers = { authorization: `Bearer ${(await fleet("token", "f")).token}` };
  const ask = async (method: string) =>
    (await fetch("http://engine/v1/fleets/f", { method, headers, unix: `${world.tangleHome}/engine.sock` })).status;
  expect([await ask("GET"), await ask("DELETE")]).toEqual([200, 403]);
  expect(await fleet("delete", "f")).toEqual({ success: true, fleetId: "f" });
});

test("a real agent with a saved profile stops at the cap, and its diff outlives the fleet", async () => {
  await using world = createWorld();
  world.model.setScript(() => ({ shell: `echo ${crypto.randomUUID()} >> log`, usage: { outputTokens: 9000 } }));
  const agent = { harness: "pi", model: "claude-sonnet-4-6", profile: { profileId: "p", revision: 1 } };
  world.write(".", { "p.json": '{"name":"p"}', "a.json": JSON.stringify([agent]) });
  await world.ok(["agent", "profile", "save", "p.json"]);
  const flags = ["--agents", "a.json", "--from", await world.repo(), "--max-spend-usd", "0.3", "--json"];
  const { json } = await world.tangle(["fleet", "run", "Work", ...flags]);
  expect(json).toMatchObject({ deleted: true, results: [{ status: "budget_exhausted" }], spend: { capUsd: 0.3 } });
  expect((await world.ok(["fleet", "apply", json.fleetId, "agent-0"])).stdout).toContain("log");
});

test("a child holds part of its parent's cap until the parent cancels it", async () => {
  await using world = createWorld();
  const seconds = uniqueSeconds();
  standIn(world, `sleep ${seconds}`);
  await world.ok(["fleet", "create", "--fleet-id", "p", "--max-spend-usd", "3"]);
  const twice = await world.tangle([
    "fleet",
    "create",
    "--fleet-id",
    "p",
    "--from",
    world.write("empty", { a: "" }),
    "--setup",
    "false",
    "--json",
  ]);
  expect(twice.json.error.code).toBe("CONFLICT");
  const child = "fleet run Go --agents 1 --harness claude-code --parent-fleet p --max-spend-usd 2 --json".split(" ");
  const running = world.start(child);
  await until(() => processesWith(seconds).length);
  expect((await world.tangle(child)).json.error.code).toBe("BUDGET_EXHAUSTED");
  expect((await world.ok(["fleet", "cancel", "p", "--json"])).json.interrupted).toBe(1);
  expect((await running.finished).json.results[0].status).toBe("cancelled");
  expect((await world.ok(["fleet", "get", "p", "--json"])).json.spend.remainingUsd).toBe(3);
});
