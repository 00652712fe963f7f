// Every request that we send to the hosted service, with the fields and limits that Tangle documents for it.
import type { BatchRequestInput } from "../../api/batch/request.ts";
import type { CodeInput } from "../../api/code.ts";
import type { RecordFleet } from "../../api/fleet.ts";
import type { TurnRequestInput } from "../../api/prompt.ts";
import type { CreateSandboxInput } from "../../api/sandbox.ts";
import type { InteractiveRequestInput } from "../../api/terminal.ts";
import { TangleError } from "../../base/errors.ts";
import { mergeProfiles } from "../../formats/profile/merge.ts";
import type { ApiRequest } from "../request.ts";
import { nameOfRoute } from "./additions.ts";
import { lacking } from "./lacking.ts";
import { anyOf, keepDocumented, type Shape } from "./shape.ts";

interface Route {
  body?: Shape;
  query?: Shape;
  /** Says in Tangle's fields what we say in others, and checks what a shape cannot. */
  translate?(body: never): object;
  /** Query parameters that only tune our own engine. */
  ignores?: string[];
}

function atMost(what: string, limit: number, count: number): void {
  if (count <= limit) return;
  throw new TangleError("LIMIT_EXCEEDED", `The hosted service takes at most ${limit} ${what}`, {
    cause: `this has ${count}`,
    nextStep: "Make it smaller, or add --local.",
  });
}

const BACKEND: Shape = { ...anyOf("type", "profile", "server"), model: anyOf("provider", "model") };

const CREATE: Route = {
  body: {
    ...anyOf(
      "name",
      "environment",
      "git",
      "env",
      "egressPolicy",
      "metadata",
      "maxLifetimeSeconds",
      "idleTimeoutSeconds",
    ),
    runtime(runtime: string) {
      if (runtime !== "docker" && runtime !== "firecracker") throw lacking(`--runtime ${runtime}`);
    },
    resources: anyOf("cpuCores", "memoryMB", "diskGB", "accelerator"),
    backend: BACKEND,
  },
  // Only our engine clears up after a fleet that was never recorded.
  translate({ fleetId, ...body }: CreateSandboxInput & { fleetId?: string }) {
    if (!body.resources?.accelerator) return body;
    const { kind, count, memoryGB: vramGb } = body.resources.accelerator;
    if (!kind) throw lacking("An accelerator of no named kind");
    return { ...body, resources: { ...body.resources, accelerator: { kind, count, vramGb } } };
  },
};

const PROMPT: Route = {
  body: { ...anyOf("id", "parts", "sessionId"), backend: BACKEND },
  // The client keeps the time itself, and only the host can say whether it has a session.
  translate({ systemPrompt, timeoutMs, requireSession, ...body }: TurnRequestInput) {
    if (!systemPrompt) return body;
    const profile = mergeProfiles(body.backend?.profile, { prompt: { systemPrompt } });
    return { ...body, backend: { ...body.backend, profile } };
  },
};

const INTERACTIVE: Route = {
  body: anyOf("profile", "initialPrompt"),
  // The size follows on the socket.
  translate({ backend = {}, systemPrompt, cols, rows, requireSession, ...body }: InteractiveRequestInput) {
    keepDocumented(backend, BACKEND, "backend.");
    const { type: harness, model } = backend;
    const profile = mergeProfiles(backend.profile, {
      harness,
      model: model && { default: model.model, provider: model.provider },
      prompt: systemPrompt ? { systemPrompt } : undefined,
    });
    return { ...body, profile };
  },
};

const BATCH: Route = {
  body: {
    ...anyOf("timeoutMs", "executionClass", "persistent", "reuseKey", "lifecycle", "git"),
    tasks: [anyOf("id", "message", "context", "timeoutMs")],
    backends: [{ ...BACKEND, id: true }],
  },
  translate({ reps, ...body }: BatchRequestInput) {
    atMost("tasks in a batch", 1000, body.tasks.length);
    atMost("backends in a batch", 20, body.backends.length);
    atMost("ms for a batch's timeout", 86_400_000, body.timeoutMs ?? 0);
    for (const { id, message } of body.tasks) atMost(`characters for task ${id}`, 65_536, message.length);
    if (body.git && !body.persistent) throw lacking("`git` in a batch that is not persistent");
    return reps === 1 ? body : { ...body, reps };
  },
};

const FLEET: Route = {
  body: {
    ...anyOf("id", "machines", "status", "metadata", "workspace", "policy", "resources", "maxConcurrentCreates"),
    parent({ agentId }: NonNullable<RecordFleet["parent"]>) {
      if (!agentId) throw lacking("A parent fleet with no agent named");
    },
  },
};

const DISPATCH: Route = {
  body: {
    ...anyOf("type", "machines", "cwd", "env", "timeoutMs", "maxConcurrent", "retry"),
    command: (command: string) => atMost("characters for a fleet's command", 8192, command.length),
  },
};

const CODE: Route = {
  body: anyOf("language", "source", "timeoutMs", "env", "cwd"),
  translate: ({ sessionId, ...body }: CodeInput) => (sessionId === "default" ? body : { ...body, sessionId }),
};

const RUNTIME = "/v1/sandboxes/*/runtime";

/** `*` stands for one part of a path. */
const ROUTES: Readonly<Record<string, Route>> = {
  "POST /v1/sandboxes": CREATE,
  "GET /v1/sandboxes": { query: anyOf("status", "limit", "offset") },
  "(GET|DELETE) /v1/sandboxes/*": {},
  "POST /v1/sandboxes/*/(stop|resume)": {},
  "POST /v1/sandboxes/batch/run": BATCH,
  "GET /v1/environments": {},

  [`POST ${RUNTIME}/terminals/commands`]: { body: anyOf("command", "cwd", "env", "timeout") },
  [`POST ${RUNTIME}/files/read`]: { body: anyOf("path", "encoding") },
  [`POST ${RUNTIME}/files/write`]: { body: anyOf("path", "content", "encoding", "mode") },
  [`POST ${RUNTIME}/code/exec`]: CODE,
  [`POST ${RUNTIME}/agents/run/stream`]: PROMPT,
  [`POST ${RUNTIME}/agents/run/cancel`]: { body: anyOf("executionId") },
  [`POST ${RUNTIME}/agents/sessions/*/interactive`]: INTERACTIVE,

  "POST /v1/fleets": FLEET,
  "POST /v1/fleets/(reap-expired|reconcile)": { body: anyOf("dryRun") },
  "GET /v1/fleets/*(/manifest|/usage|/cost)?": {},
  "DELETE /v1/fleets/*": { ignores: ["continueOnError"] },
  "POST /v1/fleets/*/dispatch": DISPATCH,
  "POST /v1/fleets/*/token": { body: anyOf("actions", "ttlMinutes") },
  "POST /v1/fleets/*/workspace/(reconcile|snapshots|snapshots/*/restore)": {},

  "GET /v1/hub/(connections|approvals|policies)": {},
  "POST /v1/hub/tools/search": { body: anyOf("query", "connectionId") },
  "POST /v1/hub/tools/describe": { body: anyOf("path") },
  "POST /v1/hub/approvals/*/(approve|deny)": {},
  "POST /v1/hub/policies/revert-writes": { body: anyOf("connectionId") },
  "PUT /v1/hub/policies": { body: anyOf("connectionId", "actionPath", "decision") },
};

const PATTERNS = Object.entries(ROUTES).map(
  ([text, route]) => [new RegExp(`^${text.replaceAll("*", "[^/]+")}$`), route] as const,
);

/** Throws, naming the flag or command, if the request needs anything that is ours alone. */
export function documentedForm(request: ApiRequest): ApiRequest {
  const [, route] = PATTERNS.find(([pattern]) => pattern.test(`${request.method} ${request.path}`)) ?? [];
  if (!route) throw lacking(nameOfRoute(request));
  const { body, query } = request;
  const asked = Object.entries(query ?? {}).filter(
    ([name, value]) => value !== "false" && !route.ignores?.includes(name),
  );
  return {
    ...request,
    body: body && keepDocumented(route.translate?.(body as never) ?? body, route.body ?? {}),
    query: query && (keepDocumented(Object.fromEntries(asked), route.query ?? {}) as ApiRequest["query"]),
  };
}
