// Every route of the app, tried with each credential that must not reach Alice's work.
import { Database } from "bun:sqlite";
import { afterAll, beforeAll, expect, test } from "bun:test";
import { join } from "node:path";
import { FLEET_ACTIONS } from "../../src/api/fleet-names.ts";
import { batchRun, standIn } from "../batch/support.ts";
import { startRemoteServer } from "../support/mcp-servers.ts";
import { until } from "../support/world.ts";
import { LOCAL_ONLY, ROUTES } from "./routes.ts";
import { type Client, type Server, startServer } from "./support.ts";

let server: Server;
let alice: Client;
let ids: Record<string, string>;
let before: string;

const mine = async (route: string, body?: object) => {
  const response = await server.call(route, { key: alice.key, body });
  if (!response.ok) throw new Error(`${route}: ${await response.text()}`);
  return response.json();
};

function inAlicesDatabase<T>(work: (database: Database) => T): T {
  using database = new Database(join(server.world.tangleHome, "server/users/alice/state.db"));
  return work(database);
}

/** All that is stored for her, but for the tokens that these tests mint and the times that they touch. */
const everythingOfAlice = () =>
  inAlicesDatabase((database) => {
    const tables = database.query(
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('fleetTokens', 'caches', 'folders', 'home')",
    );
    return JSON.stringify(tables.values().map(([name]) => database.query(`SELECT * FROM ${name}`).values()));
  });

beforeAll(async () => {
  server = await startServer({ flags: ["--keyless-rate-limit", "100000"] });
  standIn(server.world, "answer done");
  alice = await server.client("alice");
  using tools = startRemoteServer();
  const sandboxes = await alice.create("--from", await alice.repo());
  const machines = [{ machineId: "m", sandboxId: sandboxes }];
  const connect = { name: "alices-tools", server: { transport: "http", url: `${tools.url}/mcp` } };
  await mine("POST /v1/fleets", { id: "other", machines });
  ids = {
    sandboxes,
    changes: (await mine(`POST /v1/sandboxes/${sandboxes}/changes`)).id,
    batches: (await alice.ok(batchRun(1))).json.batchId,
    budgets: (await mine("POST /v1/budgets", { maxUsd: 1 })).id,
    fleets: (await mine("POST /v1/fleets", { id: "alices-fleet", machines })).fleet.id,
    connections: (await mine("POST /v1/hub/connections", connect)).data.connection.id,
    sources: inAlicesDatabase(
      (database) => database.query("SELECT substr(id, 8) FROM caches WHERE id LIKE 'upload:%'").values()[0][0],
    ),
  };
  before = everythingOfAlice();
});
afterAll(() => server[Symbol.asyncDispose]());

/** Good enough to pass each route's schema, so that a refusal is about whose it is. */
function bodyFor(route: string): object | undefined {
  const { sandboxes: sandboxId, connections: connectionId } = ids;
  const bodies: [RegExp, object][] = [
    [/\/configure$/, { model: { model: "m" } }],
    [/\/dispatch$/, { type: "exec", command: "true" }],
    [/\/intelligence\/reports$/, { subject: { type: "sandbox", id: sandboxId } }],
    [/\/part$/, { paths: [] }],
    [/\/verify$/, { command: "true" }],
    [/ \/v1\/fleets$/, { id: "f", machines: [{ machineId: "m", sandboxId }] }],
    [/ \/v1\/sandboxes$/, { source: { upload: ids.sources } }],
    [/\/policies$/, { connectionId, actionPath: "alices-tools.ping", decision: "allow" }],
    [/\/tools\/describe$/, { path: "alices-tools.ping" }],
  ];
  return /^(GET|DELETE)/.test(route) ? undefined : (bodies.find(([pattern]) => pattern.test(route))?.[1] ?? {});
}

const kindOf = (route: string) => route.match(/([\w-]+)\/\{id\}/)?.[1] ?? "";

async function tryRoute(route: string, key?: string) {
  const filled = route.replace("{id}", ids[kindOf(route)] ?? ids.sandboxes).replace(/\{\w+\}/g, "0");
  const leave = new AbortController();
  const response = await server.call(filled, { key, body: bodyFor(route), signal: leave.signal });
  const text = await response.text();
  leave.abort();
  return { status: response.status, text };
}

async function expectEveryRoute(key: string | undefined, status: number, routes = ROUTES) {
  const wrong: string[] = [];
  for (const route of routes) {
    const answer = await tryRoute(route, key);
    if (answer.status !== status) wrong.push(`${route}: ${answer.status} ${answer.text}`);
  }
  expect(wrong).toEqual([]);
  expect(everythingOfAlice()).toBe(before);
}

const mint = async (fleet: string, actions: readonly string[]): Promise<string> =>
  (await mine(`POST /v1/fleets/${fleet}/token`, { actions })).token;

test("no key", () => expectEveryRoute(undefined, 401));

test("a wrong key or token", async () => {
  await expectEveryRoute(`${alice.key.slice(0, -1)}x`, 401);
  await expectEveryRoute(`tfl_${"0".repeat(64)}`, 401);
});

test("an expired key", async () => {
  const { key } = await server.createKey("alice", "--expires-in", "1s");
  await until(async () => (await tryRoute("GET /v1/sandboxes", key)).text.includes("That key has expired"));
  await expectEveryRoute(key, 401);
});

test("another user's key finds nothing of hers, by id or in a list", async () => {
  const { key } = await server.createKey("bob");
  // Uploading makes an id, and does not look for one.
  const byId = ROUTES.filter((route) => ids[kindOf(route)] && route !== "PUT /v1/sources/{id}");
  const byBody = ["POST /v1/fleets", "POST /v1/sandboxes", "POST /v1/intelligence/reports"];
  const ofHub = ["DELETE /v1/hub/connections/{id}", "PUT /v1/hub/policies", "POST /v1/hub/tools/describe"];
  await expectEveryRoute(key, 404, [...byId.filter((route) => !ofHub.includes(route)), ...byBody]);
  for (const route of ofHub) expect((await tryRoute(route, key)).text).toContain("There is no Hub connection");
  await expectEveryRoute(key, 403, LOCAL_ONLY);
  // Doctor tries every agent, which takes seconds; the guards' tests read it.
  for (const route of ROUTES.filter((one) => !byId.includes(one) && one !== "GET /v1/doctor")) {
    const { status, text } = await tryRoute(route, key);
    expect(status, route).toBeLessThan(500);
    if (status < 400) for (const id of [...Object.values(ids), "alices"]) expect(text, route).not.toContain(id);
  }
  expect(everythingOfAlice()).toBe(before);
  // The ids are real: she finds each.
  for (const [kind, id] of Object.entries(ids)) {
    const route = kind === "connections" ? "GET /v1/hub/connections" : `GET /v1/${kind}/${id}`;
    expect((await server.call(route, { key: alice.key })).status, route).toBe(200);
  }
});

test("a token for another fleet, whatever it allows", async () =>
  expectEveryRoute(await mint("other", FLEET_ACTIONS), 403));

test("a token for this fleet, beyond its actions", async () => {
  const token = await mint(ids.fleets, ["list"]);
  const allowed = "GET /v1/fleets/{id}";
  expect((await tryRoute(allowed, token)).status).toBe(200);
  await expectEveryRoute(
    token,
    403,
    ROUTES.filter((route) => route !== allowed),
  );
});

test("an expired token", async () => {
  const token = await mint(ids.fleets, FLEET_ACTIONS);
  inAlicesDatabase((database) => database.run("UPDATE fleetTokens SET doc = json_set(doc, '$.expiresAt', 1)"));
  await expectEveryRoute(token, 401);
});
