// Every request that we send to the hosted service, with the fields and limits that Tangle documents for it.

import type { BatchRequestInput } from "../../api/batch/request.ts";
import type { CodeInput } from "../../api/code.ts";
import type { RecordFleet } from "../../api/fleet.ts";
import type { TurnRequestInput } from "../../api/prompt.ts";
import type { CreateSandboxInput } from "../../api/sandbox.ts";
import type { Api } from "../../api/table.ts";
import type { InteractiveRequestInput } from "../../api/terminal.ts";
import { TangleError } from "../../base/errors.ts";
import type { BuiltInHarness } from "../../base/names.ts";
import { mergeProfiles } from "../../formats/profile/merge.ts";
import type { ApiRequest } from "../request.ts";
import { lacking } from "./lacking.ts";

/** Our additions to the API, by the names that a user knows them under. */
const OUR_FIELDS: Readonly<Record<string, string>> = {
  source: "--from",
  include: "--include",
  setup: "--setup",
  services: "--service",
  env: "A batch's --env",
  network: "--network or --allow-host",
  secretNames: "--secret",
  secrets: "--secret",
  verify: "--verify",
  "tasks.verify": "A task's own check",
  budget: "A budget (--max-spend-usd or --max-tokens)",
  budgetId: "A budget (--max-spend-usd or --max-tokens)",
  reportChanges: "--apply",
  reps: "--reps",
  concurrency: "--concurrency",
  runtime: "A batch's --runtime",
  environment: "A batch's --environment",
  resources: "--cpu, --memory or --disk on a batch or a resumed sandbox",
  replayOnly: "--replay-only",
  diffs: "--diffs",
  allowWrites: "--allow-writes",
  "backend.account": "--account",
  "backends.account": "A backend's account",
  "resources.maxProcesses": "--max-processes",
  append: "Appending to a file",
  sessionId: "--session",
};

const OUR_ROUTES: readonly [RegExp, string][] = [
  [/^\/v1\/sources\//, "--from"],
  [/^\/v1\/changes\/|\/changes$|^\/v1\/fleets\/[^/]+\/diffs\//, "`diff` or `apply`"],
  [/^\/v1\/runs/, "A run (`tangle runs`, `diff` or `apply`)"],
  [/^\/v1\/hub\/connections/, "Registering or revoking an MCP server"],
  [/^\/v1\/budgets/, "A budget"],
  [/^\/v1\/batches/, "A stored batch (`batch list`, `show`, `diff`, `apply` or `delete`)"],
  [/^\/v1\/fleets\/[^/]+\/cancel$/, "`fleet cancel`"],
  [/^\/v1\/environments\/build$/, "`environments build`"],
  [/^\/v1\/usage$/, "`tangle usage`"],
  [/^\/v1\/prune$/, "`tangle prune`"],
  [/^\/v1\/doctor$/, "`tangle doctor`"],
  [/\/runtime\/backend\b/, "`tangle backend`"],
  [/\/runtime\/agents\/sessions/, "`agent sessions` or `agent attach`"],
  [/\/runtime\/terminals$/, "`tangle shell`"],
  [/\/runtime\/files\/edit$/, "Editing a file in place"],
  [/\/runtime\/files\/list$/, "Listing a folder"],
  [/\/runtime\/files\/search$/, "Searching files"],
  [/\/runtime\/search$/, "`tangle search`"],
  [/\/runtime\/fs\//, "`tangle fs`"],
  [/\/runtime\/git\//, "`tangle git`"],
  [/\/runtime\/process(\/|$)/, "`tangle process`"],
];

/** Any value; an object with these fields; a list of such objects; or a check that throws. */
type Rule = true | Shape | [Shape] | ((value: never) => void);
interface Shape {
  [field: string]: Rule;
}

const anyOf = (...fields: string[]): Shape => Object.fromEntries(fields.map((field) => [field, true]));

const asksNothing = (value: unknown): boolean =>
  value === undefined || value === false || (typeof value === "object" && Object.keys(value ?? {}).length === 0);

/** Leaves out the other fields where they ask for nothing, and refuses them by name where they do. */
function keepDocumented(value: object, shape: Shape, within = ""): Record<string, unknown> {
  const kept: Record<string, unknown> = {};
  for (const [field, item] of Object.entries(value)) {
    const rule = shape[field];
    const path = within + field;
    if (!rule && !asksNothing(item)) throw lacking(OUR_FIELDS[path] ?? `The field ${path}`);
    if (!rule || item === undefined) continue;
    if (typeof rule === "function") rule(item as never);
    if (Array.isArray(rule)) kept[field] = item.map((one: object) => keepDocumented(one, rule[0], `${path}.`));
    else kept[field] = typeof rule === "object" ? keepDocumented(item, rule, `${path}.`) : item;
  }
  return kept;
}

interface Route {
  body?: Shape;
  query?: Shape;
  /** Says in Tangle's fields what we say in others, and checks what a shape cannot. */
  translate?(body: never): object;
}

function atMost(what: string, limit: number, count: number): void {
  if (count <= limit) return;
  throw new TangleError("LIMIT_EXCEEDED", `The hosted service takes at most ${limit} ${what}`, {
    cause: `this has ${count}`,
    nextStep: "Make it smaller, or add --local.",
  });
}

const BACKEND: Shape = { ...anyOf("type", "profile", "server"), model: anyOf("provider", "model") };

const DOCUMENTED: { [Name in keyof Api]?: Route } = {
  "POST /v1/sandboxes": {
    body: {
      ...anyOf("name", "environment", "git", "env", "egressPolicy", "metadata"),
      ...anyOf("maxLifetimeSeconds", "idleTimeoutSeconds"),
      ...anyOf("fromSnapshot", "fromSandboxId", "storage", "gpuLease", "bare"),
      ...anyOf("sshEnabled", "sshPublicKeys", "sshKeyIds", "webTerminalEnabled"),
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
  },
  "GET /v1/sandboxes": { query: anyOf("status", "limit", "offset") },
  "POST /v1/sandboxes/batch/run": {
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
  },

  "POST /v1/sandboxes/{id}/runtime/terminals/commands": { body: anyOf("command", "cwd", "env", "timeout") },
  "POST /v1/sandboxes/{id}/runtime/files/read": { body: anyOf("path", "encoding") },
  "POST /v1/sandboxes/{id}/runtime/files/write": { body: anyOf("path", "content", "encoding", "mode") },
  "POST /v1/sandboxes/{id}/runtime/code/exec": {
    body: anyOf("language", "source", "timeoutMs", "env", "cwd"),
    translate: ({ sessionId, ...body }: CodeInput) => (sessionId === "default" ? body : { ...body, sessionId }),
  },
  "POST /v1/sandboxes/{id}/runtime/agents/run/stream": {
    body: { ...anyOf("id", "parts", "sessionId"), backend: BACKEND },
    // The client keeps the time itself, and only the host can say whether it has a session.
    translate({ systemPrompt, timeoutMs, topic, requireSession, ...body }: TurnRequestInput) {
      if (!systemPrompt) return body;
      const profile = mergeProfiles(body.backend?.profile, { prompt: { systemPrompt } });
      return { ...body, backend: { ...body.backend, profile } };
    },
  },
  "POST /v1/sandboxes/{id}/runtime/agents/run/cancel": { body: anyOf("executionId") },
  "POST /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive": {
    body: anyOf("profile", "initialPrompt"),
    // The size follows on the socket.
    translate({ backend = {}, systemPrompt, cols, rows, requireSession, ...body }: InteractiveRequestInput) {
      keepDocumented(backend, BACKEND, "backend.");
      const { type: harness, model } = backend;
      const profile = mergeProfiles(backend.profile, {
        harness: harness as BuiltInHarness | undefined,
        model: model && { default: model.model, provider: model.provider },
        prompt: systemPrompt ? { systemPrompt } : undefined,
      });
      return { ...body, profile };
    },
  },

  "POST /v1/fleets": {
    body: {
      ...anyOf("id", "machines", "status", "metadata", "workspace", "policy", "resources", "maxConcurrentCreates"),
      parent({ agentId }: NonNullable<RecordFleet["parent"]>) {
        if (!agentId) throw lacking("A parent fleet with no agent named");
      },
    },
  },
  "POST /v1/fleets/reap-expired": { body: anyOf("dryRun") },
  "POST /v1/fleets/reconcile": { body: anyOf("dryRun") },
  "POST /v1/fleets/{id}/dispatch": {
    body: {
      ...anyOf("type", "machines", "cwd", "env", "timeoutMs", "maxConcurrent", "retry"),
      command: (command: string) => atMost("characters for a fleet's command", 8192, command.length),
    },
  },
  "POST /v1/fleets/{id}/token": { body: anyOf("actions", "ttlMinutes") },

  "POST /v1/sandboxes/{id}/runtime/preview-links": { body: anyOf("port") },
  "POST /v1/sandboxes/{id}/runtime/network/expose": { body: anyOf("port") },
  "PATCH /v1/sandboxes/{id}/egress": { body: anyOf("mode", "allowDomains", "includeImplicitDomains") },
  "POST /v1/sandboxes/{sandboxId}/snapshots": { body: anyOf("tags") },
  "POST /v1/sandboxes/{sandboxId}/snapshots/{snapshotId}/restore": { body: anyOf("paths") },
  "GET /v1/sandboxes/{sandboxId}/snapshots": {},
  "DELETE /v1/sandboxes/{sandboxId}/snapshots/{snapshotId}": {},
  "POST /v1/sandboxes/{id}/branch": { body: anyOf("count", "env", "metadata") },
  "POST /v1/ssh-keys": { body: anyOf("name", "publicKey") },
  "GET /v1/sandboxes/{id}/runtime/preview-links": {},
  "DELETE /v1/sandboxes/{id}/runtime/preview-links/{previewId}": {},
  "GET /v1/sandboxes/{id}/runtime/network": {},
  "GET /v1/sandboxes/{id}/runtime/network/urls": {},
  "GET /v1/ssh-keys": {},
  "DELETE /v1/ssh-keys/{keyId}": {},

  "POST /v1/hub/tools/search": { body: anyOf("query", "connectionId") },
  "POST /v1/hub/tools/describe": { body: anyOf("path") },
  "POST /v1/hub/policies/revert-writes": { body: anyOf("connectionId") },
  "PUT /v1/hub/policies": { body: anyOf("connectionId", "actionPath", "decision") },

  // These take no fields.
  "GET /v1/sandboxes/{id}": {},
  "DELETE /v1/sandboxes/{id}": {},
  "POST /v1/sandboxes/{id}/stop": {},
  "POST /v1/sandboxes/{id}/resume": {},
  "GET /v1/environments": {},
  "GET /v1/fleets/capabilities": {},
  "GET /v1/fleets/{id}": {},
  "DELETE /v1/fleets/{id}": {},
  "GET /v1/fleets/{id}/manifest": {},
  "GET /v1/fleets/{id}/usage": {},
  "GET /v1/fleets/{id}/cost": {},
  "POST /v1/fleets/{id}/workspace/reconcile": {},
  "POST /v1/fleets/{id}/workspace/snapshots": {},
  "POST /v1/fleets/{id}/workspace/snapshots/{snapshotId}/restore": {},
  "GET /v1/hub/connections": {},
  "GET /v1/hub/approvals": {},
  "GET /v1/hub/policies": {},
  "POST /v1/hub/approvals/{id}/approve": {},
  "POST /v1/hub/approvals/{id}/deny": {},
};

function documentedRoute({ method, path }: ApiRequest): Route {
  const matches = (name: string): boolean =>
    new RegExp(`^${name.replace(/\{\w+\}/g, "[^/]+")}$`).test(`${method} ${path}`);
  const [, route] = Object.entries(DOCUMENTED).find(([name]) => matches(name)) ?? [];
  if (route) return route;
  throw lacking(OUR_ROUTES.find(([pattern]) => pattern.test(path))?.[1] ?? `The route ${method} ${path}`);
}

/** Throws, naming the flag or command, if the request needs anything that is ours alone. */
export function documentedForm(request: ApiRequest): ApiRequest {
  const route = documentedRoute(request);
  const { body, query } = request;
  // That one only tunes our own engine.
  const { continueOnError, ...asked } = query ?? {};
  return {
    ...request,
    body: body && keepDocumented(route.translate?.(body as never) ?? body, route.body ?? {}),
    query: query && (keepDocumented(asked, route.query ?? {}) as ApiRequest["query"]),
  };
}
