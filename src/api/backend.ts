// The agents that can run, their logins, and the one that a sandbox has.

import * as v from "valibot";
import { DEFAULTS, MODEL_APIS } from "../base/names.ts";
import { Harness } from "./harness.ts";
import { Secrets, SelectBackend, SelectedBackend } from "./prompt.ts";
import type { Routes } from "./route.ts";
import { AccountId, Backend, TimeoutMs } from "./sandbox.ts";
import { MaybeText, Strings, Success } from "./schemas.ts";

const RunningSession = v.object({
  sessionId: v.string(),
  harness: v.optional(Harness),
  mode: v.picklist(["headless", "interactive"]),
});
export type RunningSession = v.InferOutput<typeof RunningSession>;

/** What a prompt with no flags would run, and what is running now. */
const BackendStatus = v.object({
  status: v.picklist(["idle", "running", "unavailable"]),
  type: v.optional(Harness),
  /** As the agent's own executable reports it in the sandbox. */
  version: MaybeText,
  provider: MaybeText,
  /** Absent when the agent's own default is used. */
  model: MaybeText,
  profile: MaybeText,
  sessions: v.array(RunningSession),
  /** Why a prompt could not start. */
  error: MaybeText,
});
export type BackendStatus = v.InferOutput<typeof BackendStatus>;

const McpServerStatus = v.object({
  name: v.string(),
  status: v.picklist(["connected", "failed", "disabled"]),
  transport: v.optional(v.picklist(["stdio", "http", "sse"])),
  serverInfo: v.optional(v.object({ name: v.string(), version: v.string() })),
  tools: v.optional(Strings),
  error: MaybeText,
});
export type McpServerStatus = v.InferOutput<typeof McpServerStatus>;
const McpReport = v.object({ servers: v.array(McpServerStatus) });

const BackendDescription = v.object({
  type: Harness,
  name: v.string(),
  description: v.string(),
  capabilities: v.object({ streaming: v.boolean(), sessions: v.boolean(), modelApis: v.array(v.picklist(MODEL_APIS)) }),
});

const Account = v.object({ harness: Harness, account: AccountId });
export type Account = v.InferOutput<typeof Account>;

const LoginSummary = v.object({ ...Account.entries, providers: Strings });
export type LoginSummary = v.InferOutput<typeof LoginSummary>;

export const BACKEND_ROUTES = {
  "GET /v1/backends": {
    summary: "List the agents that tangle knows",
    reply: v.object({ backends: v.array(BackendDescription) }),
  },
  "POST /v1/backends/select": {
    summary: "Say which agent and model a prompt would use, or why none can",
    body: SelectBackend,
    reply: SelectedBackend,
  },
  "GET /v1/sandboxes/{id}/runtime/backend": { summary: "Get a sandbox's agent and model", reply: BackendStatus },
  "POST /v1/sandboxes/{id}/runtime/backend/configure": {
    summary: "Change a sandbox's model",
    body: v.strictObject({ model: Backend.entries.model }),
    reply: Success,
  },
  "GET /v1/sandboxes/{id}/runtime/backend/mcp": { summary: "Try a sandbox's MCP servers", reply: McpReport },
  // This one is ours, as secrets cannot travel in a URL.
  "POST /v1/sandboxes/{id}/runtime/backend/mcp": {
    summary: "Try a sandbox's MCP servers, with secrets",
    body: v.object({ secrets: v.optional(Secrets), timeoutMs: v.optional(TimeoutMs, DEFAULTS.mcpTimeoutMs) }),
    reply: McpReport,
  },
  "POST /v1/sandboxes/{id}/runtime/backend/restart": {
    summary: "End a sandbox's running agents",
    reply: v.object({ ...Success.entries, ended: v.optional(v.number()) }),
  },
  "POST /v1/logins/command": {
    summary: "Get the agent's own login command, pointed at an account's folder",
    localOnly: "Signing an agent in",
    body: Account,
    reply: v.object({ argv: Strings, env: v.record(v.string(), v.string()), hint: MaybeText }),
  },
  "POST /v1/logins": {
    summary: "Keep a token, or confirm what the agent's own login saved",
    localOnly: "Signing an agent in",
    // The handler checks the token, as a schema's message would quote it.
    body: v.object({ ...Account.entries, token: MaybeText }),
    reply: LoginSummary,
  },
} satisfies Routes;
