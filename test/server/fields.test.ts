// A request's every field is honoured or refused by name.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { ROUTES as TABLE } from "../../src/api/table.ts";
import { LOCAL_ONLY, ROUTES } from "./routes.ts";
import { type Server, startServer } from "./support.ts";

let server: Server;
let key: string;
const ids: Record<string, string> = {};

async function call(route: string, body?: unknown, headers?: Record<string, string>) {
  const response = await server.call(route, { key, body, headers });
  return { status: response.status, ...(await response.json()) };
}
const refusalOf = (field: string) => ({ status: 400, error: { cause: expect.stringContaining(field) } });

beforeAll(async () => {
  server = await startServer();
  ({ key } = await server.createKey("alice"));
  // Some routes look their subject up before they read the body.
  ids.sandboxes = (await call("POST /v1/sandboxes", { name: "box" })).id;
  ids.changes = (await call("POST /v1/sandboxes/box/changes")).id;
});
afterAll(() => server[Symbol.asyncDispose]());

test("every route refuses an unknown field, in its query and in its body", async () => {
  for (const route of ROUTES.filter((one) => !LOCAL_ONLY.includes(one))) {
    const filled = route.replace("{id}", ids[route.split("/")[2]] ?? "x").replace(/\{\w+\}/g, "x");
    expect(await call(`${filled}?surprise=1`), route).toMatchObject(refusalOf("surprise"));
    const takesBytes = typeof TABLE[route].body === "string";
    if (route.startsWith("GET") || takesBytes) continue;
    expect(await call(filled, { surprise: 1 }), route).toMatchObject(refusalOf("surprise"));
  }
});

const RUNTIME = "POST /v1/sandboxes/box/runtime";
const parts = [{ type: "text", text: btoa("Go") }];
const batch = { tasks: [{ id: "t", message: "Go" }], backends: [{ id: "b", type: "pi" }] };
const url = "https://203.0.113.1/repo.git";

test.each([
  ["git.lfs", "POST /v1/sandboxes/batch/run", { ...batch, git: { url, lfs: true } }],
  ["backend.server", "POST /v1/sandboxes", { backend: { server: { port: 1 } } }],
  ["egressPolicy.denyDomains", "POST /v1/sandboxes", { egressPolicy: { mode: "open", denyDomains: ["a.test"] } }],
  ["ephemeral", "POST /v1/sandboxes", { ephemeral: true }],
  ["env.constructor", "POST /v1/sandboxes", { env: { constructor: "x" } }],
  ["executionClass", "POST /v1/sandboxes/batch/run", { ...batch, executionClass: "background" }],
  ["parts.0.cache", `${RUNTIME}/agents/run/stream`, { parts: [{ ...parts[0], cache: true }] }],
  ["id", `${RUNTIME}/agents/run/stream`, { id: "reviewer", parts }],
  ["budget", `${RUNTIME}/agents/sessions/s/interactive`, { initialPrompt: "Go", budget: { maxUsd: 1 } }],
  ["stdin", `${RUNTIME}/terminals/commands`, { command: "cat", stdin: true }],
  [
    "retry.delayMs",
    "POST /v1/fleets/f/dispatch",
    { type: "exec", command: "true", retry: { attempts: 2, delayMs: 1 } },
  ],
  ["wait", "POST /v1/sandboxes/box/stop?wait=later", undefined],
  ["status", "GET /v1/sandboxes?status=running&status=stopped", undefined],
  ["replayOnly", "POST /v1/sandboxes/batch/run?replayOnly=yes", batch],
])("%s is refused by name", async (field, route, body) => {
  expect(await call(route, body)).toMatchObject(refusalOf(`${field}:`));
});

test("Tangle's fields are taken where they ask for what is done anyway, and its idempotencyKey holds", async () => {
  const body = { sshEnabled: false, secrets: [], templateId: null, idempotencyKey: "once" };
  const first = await call("POST /v1/sandboxes", body);
  expect(first.id).toStartWith("sbx_");
  expect((await call("POST /v1/sandboxes", body)).id).toBe(first.id);
  expect(await call("POST /v1/sandboxes", body, { "idempotency-key": "other" })).toMatchObject(
    refusalOf("idempotencyKey"),
  );
  expect((await call(`POST /v1/sandboxes/${first.id}/stop?wait=true`)).status).toBe("stopped");
});

test("a fleet's spec and a batch's file lose no field on the way", async () => {
  const git = { url, lfs: true };
  const { world } = server;
  world.write(".", {
    "fleet.json": JSON.stringify({ defaults: { git } }),
    "batch.json": JSON.stringify({ ...batch, git }),
  });
  expect((await world.tangle(["fleet", "create", "--spec", "fleet.json"])).stderr).toContain("defaults.git.lfs");
  expect((await world.tangle(["batch", "run", "--request", "batch.json"])).stderr).toContain("git.lfs");
});
