// A host that knows only what Tangle documents, written apart from the client's own table. It notes every breach.
import * as v from "valibot";
import { sse } from "../cli/fake-server.ts";

export const KEY = "sk-tan-dummy";

const optional = (...names: string[]) => Object.fromEntries(names.map((name) => [name, v.optional(v.any())]));
const only = (entries = {}) => v.strictObject(entries);
const backend = { ...optional("type", "profile", "server"), model: v.optional(only(optional("provider", "model"))) };
const accelerator = v.optional(only({ kind: v.string(), ...optional("count", "vramGb") }));

const Create = only({
  ...optional(
    "name",
    "environment",
    "git",
    "env",
    "egressPolicy",
    "metadata",
    "maxLifetimeSeconds",
    "idleTimeoutSeconds",
  ),
  runtime: v.optional(v.picklist(["docker", "firecracker"])),
  resources: v.optional(only({ ...optional("cpuCores", "memoryMB", "diskGB"), accelerator })),
  backend: v.optional(only(backend)),
});
const Prompt = only({
  id: v.literal("default"),
  parts: v.array(only({ type: v.literal("text"), text: v.pipe(v.string(), v.base64()) })),
  sessionId: v.optional(v.string()),
  backend: v.optional(only(backend)),
});
const Batch = only({
  tasks: v.pipe(v.array(only(optional("id", "message", "context", "timeoutMs"))), v.maxLength(1000)),
  backends: v.array(only({ ...backend, id: v.string(), type: v.string() })),
  ...optional("timeoutMs", "executionClass", "persistent", "reuseKey"),
});
const Fleet = only({
  id: v.string(),
  machines: v.array(only(optional("machineId", "sandboxId", "role", "status", "environment", "driverType"))),
  ...optional("status", "metadata", "workspace", "policy", "resources", "maxConcurrentCreates", "parent"),
});

const part = (text: string, delta?: string) => [
  "message.part.updated",
  { part: { id: "p", type: "text", text }, delta },
];
const DONE = ["done", { status: "completed", totalCostUsd: 0.25 }];
/** By the prompt's text. */
const TURNS = {
  tokens: [["token", { delta: "Hello " }], ["token", { value: "there" }], DONE],
  parts: [["connection.established", {}], part("Hello"), part("Hello there"), "data: [DONE]\n\n", DONE],
  deltas: [part("", "Hello "), part("", "there"), DONE],
};

export function startHostedStandIn() {
  const breaches: string[] = [];
  const requests = [];
  const sandboxes = new Map([["box", { id: "box", name: "box", status: "running" }]]);
  const fleets = new Map();
  const cancelled = Promise.withResolvers<void>();
  /** Answers to give, once each, before the usual ones. */
  const faults: Response[] = [];
  const runtime = "/v1/sandboxes/:id/runtime";

  async function* untilCancelled() {
    yield ["execution.started", { sessionId: "s" }];
    await cancelled.promise;
    yield ["done", { status: "failed", message: "cancelled" }];
  }
  function create(body) {
    const sandbox = { id: `sbx-${sandboxes.size}`, status: "running", metadata: {}, ...body };
    sandboxes.set(sandbox.id, sandbox);
    return sandbox;
  }
  const verdicts = ({ tasks, backends }) =>
    tasks.flatMap(({ id: taskId }) =>
      backends.map(({ id: backendId }) => ["task.completed", { taskId, backendId, resultSummary: "ok" }]),
    );

  const routes = [
    ["POST /v1/sandboxes", Create, create],
    ["GET /v1/sandboxes", only(), () => ({ sandboxes: [...sandboxes.values()] }), ["status", "limit", "offset"]],
    ["GET /v1/sandboxes/:id", only(), (_, id) => sandboxes.get(id)],
    ["DELETE /v1/sandboxes/:id", only(), (_, id) => ({ success: sandboxes.delete(id) })],
    ["POST /v1/sandboxes/batch/run", Batch, (body) => sse(verdicts(body))],
    ["GET /v1/environments", only(), () => ({ environments: [{ id: "universal", runtimes: ["docker"] }] })],
    [
      `POST ${runtime}/terminals/commands`,
      only({ command: v.string(), ...optional("cwd", "env", "timeout") }),
      ({ command }) => ({ result: { exitCode: 3, stdout: `ran ${command}`, stderr: "warned" } }),
    ],
    [
      `POST ${runtime}/files/read`,
      only(optional("path", "encoding")),
      () => ({ success: true, data: { content: "0123456789", encoding: "utf8" } }),
    ],
    [
      `POST ${runtime}/code/exec`,
      only(optional("language", "source", "timeoutMs", "env", "cwd")),
      () => ({ exitCode: 0, stdout: "out", stderr: "", durationMs: 1, results: [{ type: "json", value: 1 }] }),
    ],
    [`POST ${runtime}/agents/run/stream`, Prompt, ({ parts }) => sse(TURNS[atob(parts[0].text)] ?? untilCancelled())],
    [`POST ${runtime}/agents/run/cancel`, v.any(), () => cancelled.resolve() ?? {}],
    ["POST /v1/fleets", Fleet, (fleet) => ({ fleet: fleets.set(fleet.id, fleet).get(fleet.id) })],
    ["GET /v1/fleets/:id", only(), (_, id) => fleets.has(id) && { fleet: fleets.get(id) }],
    ["DELETE /v1/fleets/:id", only(), (_, id) => ({ success: fleets.delete(id) })],
  ];

  function breach(what: string) {
    breaches.push(what);
    return Response.json({ error: what }, { status: 400 });
  }

  async function answer(request: Request) {
    const { pathname, searchParams } = new URL(request.url);
    const route = `${request.method} ${pathname}`;
    if (route === "GET /health") return Response.json({ status: "ok" });
    const body = JSON.parse((await request.text()) || "{}");
    requests.push({ route, body, headers: request.headers.toJSON() });
    if (request.headers.get("authorization") !== `Bearer ${KEY}`)
      return Response.json({ error: "unauthorized", message: "Missing or invalid credential" }, { status: 401 });
    const [, schema, reply, query = []] =
      routes.find(([pattern]) => new RegExp(`^${pattern.replace(":id", "[^/]+")}$`).test(route)) ?? [];
    if (!schema) return breach(route);
    const { issues } = v.safeParse(schema, body);
    if (issues) return breach(`${route}: ${v.summarize(issues)}`);
    if (searchParams.keys().some((name) => !query.includes(name))) return breach(`${route}?${searchParams}`);
    if (route === "POST /v1/sandboxes" && !request.headers.has("idempotency-key")) return breach(`${route} has no key`);
    const value = faults.shift() ?? reply(body, pathname.split("/")[3]);
    if (!value) return Response.json({ error: { code: "NOT_FOUND", message: "Not found" } }, { status: 404 });
    return value instanceof Response ? value : Response.json(value);
  }

  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: answer });
  return { url: server.url.origin, breaches, requests, faults, fleets, [Symbol.asyncDispose]: () => server.stop(true) };
}
