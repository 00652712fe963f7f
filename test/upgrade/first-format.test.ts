// A home that commit 2b5e03c wrote, whose engine was then killed, opened at another path.
import { Database } from "bun:sqlite";
import { afterAll, beforeAll, expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { SecretStore } from "../../src/formats/secret-store.ts";
import { startServer } from "../server/support.ts";
import { createWorld } from "../support/world.ts";
import { batchOf, playScenario } from "./scenario.ts";

const world = createWorld();
const asked = playScenario(world);
const repo = join(world.home, "repo-1");
let facts: Record<string, never>;

const json = async (...args: string[]) => (await world.ok([...args, "--json"], { cwd: repo })).json;
const paths = ({ files }) => files.map(({ path }) => path);
const listed = async (kind: string) => (await json("runs", "list", "--all")).runs.filter((run) => run.kind === kind);

beforeAll(async () => {
  await world.sh(`tar -xzf ${join(import.meta.dir, "fixtures/first-format.tar.gz")}`);
  facts = await Bun.file(join(world.home, "facts.json")).json();
});
afterAll(() => world[Symbol.asyncDispose]());

test("usage is counted from what was stored", async () => {
  // The fleet's two calls went with its sandboxes, and two calls were never answered.
  const usage = await json("usage");
  expect(usage).toMatchObject({ totalTokens: facts.served - 2 * 180, costUsd: null, callsOfUnknownCost: 2 });
  expect(await listed("supervise")).toMatchObject([{ totalTokens: 5 * 180 }]);
});

test("the database is backed up as it was", async () => {
  const backups = join(world.tangleHome, "state-backups");
  const names = readdirSync(backups).filter((name) => name.endsWith("-before-format-2.db"));
  expect(names).toHaveLength(1);
  using backup = new Database(join(backups, names[0]), { readonly: true });
  expect(backup.query("SELECT count(*) FROM batches").values()).toEqual([[2]]);
});

test("a sandbox keeps its files and its conversation", async () => {
  const turn = await json("agent", "prompt", "mine", "more", "--session", facts.sessionId);
  expect(turn.response).toMatch(/resume.native-talk/);
  expect(paths(await json("sandbox", "diff", "mine"))).toEqual(["more.txt", "talk.txt"]);
});

test("a keyed batch is replayed, and one that was cut runs only what is left", async () => {
  expect(await listed("batch")).toMatchObject([{ key: "cut", status: "interrupted" }, { id: facts.batchId }]);
  asked.length = 0;
  expect((await world.tangle(["runs", "resume", "cut"])).stderr).toContain("--idempotency-key cut");
  // A key is for the same request, which names the folder as it was.
  expect((await world.ok(batchOf("nightly", facts.repo, "one", "two"))).json.totalSuccess).toBe(2);
  expect((await world.ok(batchOf("cut", facts.repo, "early", "late"))).json.totalSuccess).toBe(2);
  expect(asked).toEqual(["late"]);
  expect(paths(await json("batch", "diff", "nightly", "two", "a"))).toEqual(["two.txt"]);
  expect((await json("apply", "nightly", "--result", "one/a", "--to", ".")).files).toEqual(["one.txt"]);
});

test("a fleet's diffs are there", async () => {
  expect(paths(await json("fleet", "diff", "crew", "agent-1"))).toEqual(["swarm.txt"]);
  const [{ id }] = await listed("fleet");
  expect(paths(await json("diff", id, "--result", "agent-0"))).toEqual(["swarm.txt"]);
});

test("a graph goes on from its gate", async () => {
  expect(await listed("graph")).toMatchObject([{ id: facts.graphId, status: "waiting", diff: { additions: 1 } }]);
  await json("graph", "run", "--resume", facts.graphId, "--param", "gate.ship=approve");
  expect((await world.ok(["diff", facts.graphId])).stdout).toEndWith("+built\n+published\n");
});

test("a supervised run goes on, repeating nothing that finished", async () => {
  expect(await listed("supervise")).toMatchObject([{ id: facts.supervisedId, status: "interrupted" }]);
  asked.length = 0;
  await json("runs", "resume", facts.supervisedId);
  expect([paths(await json("diff", facts.supervisedId)), asked]).toEqual([["left.txt", "right.txt"], ["right"]]);
});

test("secrets and a server's keys are there", async () => {
  expect(JSON.stringify(await json("secret", "list"))).toContain("wiki");
  expect(await new SecretStore(world.env).get("wiki")).toBe("dummy-wiki-token");
  expect(JSON.stringify(await json("serve", "keys", "list"))).toContain(facts.serverKey.keyId);
});

test("the upgraded database has the tables of a new one, and a restart counts nothing twice", async () => {
  const before = await json("usage");
  await world.killEngine();
  expect(await json("usage")).toEqual({ ...before, computeMinutes: expect.any(Number), activeSandboxes: 0 });

  await using fresh = createWorld();
  await fresh.ok(["sandbox", "list"]);
  const [upgraded, made] = [world, fresh].map(({ tangleHome }) => {
    using database = new Database(join(tangleHome, "state.db"), { readonly: true });
    return database.query("SELECT name FROM sqlite_schema ORDER BY name").values().flat();
  });
  expect(upgraded).toEqual(made);
  for (const table of ["batches", "graphRuns", "entries"]) expect(upgraded).not.toContain(table);
});

test("usage is the same once every run and sandbox is pruned", async () => {
  const before = await json("usage");
  await world.ok(["engine", "stop", "--force"]);
  await json("prune", "--older-than", "0", "--force");
  expect([(await json("runs", "list", "--all")).runs, await json("sandbox", "list")]).toEqual([[], []]);
  await world.killEngine();
  const compute = { computeMinutes: expect.any(Number), activeSandboxes: 0, totalSandboxes: 0 };
  expect(await json("usage")).toEqual({ ...before, ...compute });
});

test("a server takes the key that the old one made", async () => {
  await world.ok(["engine", "stop", "--force"]);
  await using server = await startServer({ env: { TANGLE_HOME: world.tangleHome } });
  expect((await server.call("GET /v1/sandboxes", { key: facts.serverKey.key })).status).toBe(200);
});
