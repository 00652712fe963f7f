import * as v from "valibot";
import type { WireError } from "../base/errors.ts";
import { type HarnessId, RUNTIME_IDS, SESSION_ID } from "../base/names.ts";
import { Connections } from "../formats/profile/hosted-fields.ts";
import { mapOf } from "../formats/profile/shapes.ts";
import { Budget, BudgetId } from "./budget.ts";
import type { Changes } from "./changes.ts";
import type { HubApproval } from "./hub.ts";
import { Backend, Command, Text, TimeoutMs } from "./sandbox.ts";
import type { Usage } from "./usage.ts";

/** Values for a profile's secret-refs, by name. They are held in memory and never stored. */
export const Secrets = mapOf(v.string("must be a string"));

const ClientTool = v.object({ name: Text, description: Text, parameters: v.record(v.string(), v.unknown()) });

/** The agent waits until POST /v1/tool-requests/{id} {text} answers it. */
export interface ToolRequest {
  id: string;
  name: string;
  input: unknown;
}

export const VerifyRequest = v.object({
  command: Command,
  timeoutMs: v.optional(TimeoutMs),
  /** Globs to put back before the check, on top of the defaults. */
  protect: v.optional(v.array(Text), []),
  /** False leaves the source's tests, test configuration and package scripts as the agent left them. */
  protectDefaults: v.optional(v.boolean(), true),
});
export type VerifyRequest = v.InferOutput<typeof VerifyRequest>;

/** POST /v1/changes/{id}/verify. `overlay` is base64 of a tar of files that only the check's sandbox gets. */
export const VerifyChanges = v.object({ ...VerifyRequest.entries, overlay: v.optional(v.string()) });
export type VerifyChanges = v.InferOutput<typeof VerifyChanges>;

/**
 * POST …/runtime/agents/run/stream. A part's text is base64 of UTF-8. Fields after `backend` are ours.
 * The header `x-execution-id` names the run: repeating it replays, and POST …/agents/run/cancel {executionId} ends it.
 */
export const TurnRequest = v.object({
  id: v.optional(v.literal("default", 'must be "default": a sandbox has no other agents')),
  parts: v.pipe(v.array(v.object({ type: v.literal("text"), text: v.string() })), v.minLength(1)),
  sessionId: v.optional(v.pipe(v.string(), v.regex(SESSION_ID.pattern, `must be ${SESSION_ID.expected}`))),
  backend: v.optional(Backend),
  /** Refuse a `sessionId` that does not exist, instead of starting a session of that name. */
  requireSession: v.optional(v.boolean()),
  systemPrompt: v.optional(Text),
  secrets: v.optional(Secrets),
  /** Hub tools for this turn, on top of the profile's. */
  connections: v.optional(Connections),
  /** Store an allow policy for each write action of `connections`. */
  allowWrites: v.optional(v.boolean()),
  /** Tools that the client carries out. Each call is a `tool.requested` event. */
  clientTools: v.optional(v.array(ClientTool)),
  timeoutMs: v.optional(TimeoutMs),
  budget: v.optional(Budget),
  /** In place of `budget`: one that has been opened already, which other turns may share. */
  budgetId: v.optional(BudgetId),
  verify: v.optional(VerifyRequest),
  /** Report the workspace's changes when the turn ends, however it ends. Implied by `verify`. */
  reportChanges: v.optional(v.boolean()),
});
export type TurnRequestInput = v.InferInput<typeof TurnRequest>;
export type TurnRequest = v.InferOutput<typeof TurnRequest>;

/** POST /v1/backends/select: which agent and model a prompt would use, or why none can, before a sandbox is made. */
export const SelectBackend = v.object({ backend: v.optional(Backend), runtime: v.optional(v.picklist(RUNTIME_IDS)) });
export type SelectBackend = v.InferOutput<typeof SelectBackend>;

export interface SelectedBackend {
  harness: HarnessId;
  provider: string;
  /** Absent when the agent's own default is used. */
  model?: string;
  /** Nobody named the harness, so the engine chose it. */
  detected: boolean;
}

export interface Verification {
  command: string;
  passed: boolean;
  /** Null when it timed out. */
  exitCode: number | null;
  durationMs: number;
  /** The end of its output. */
  output: string;
  /** Protected files that the agent changed, which were put back for the check. */
  protectedChanged: string[];
  /** Set when the agent's work broke set-up, so that the check never ran. The exit code and output are set-up's. */
  setupFailure?: string;
}

export interface ToolState {
  status: "pending" | "running" | "completed" | "error" | "failed";
  input: unknown;
  output?: string;
  error?: string;
}

/** Something that the agent waits for a person to settle. Our engine sends only the kind `question`. */
export interface Question {
  id: string;
  kind: string;
  title: string;
  body?: string;
  answerSpec?: unknown;
}

export type Part = { id: string; sessionID: string; messageID: string } & (
  | { type: "text" | "reasoning"; text: string }
  | { type: "tool"; tool: string; state: ToolState }
);

/**
 * The prompt stream. Our engine sends text as a `delta` with an empty `part.text`; with no `delta`, `part.text` is
 * the part's whole text so far. It ends `result` (with whatever text there is), `error` if it failed, then `done`.
 */
export type TurnEvent =
  | { event: "execution.started"; data: { executionId: string; sessionId: string; backend?: SelectedBackend } }
  | { event: "token"; data: { delta?: string; value?: string } }
  | { event: "message.part.updated"; data: { part: Part; delta?: string } }
  | { event: "status"; data: { status: string; detail?: string } }
  | { event: "warning"; data: { code: string; message: string } }
  | { event: "interaction"; data: { request: Question } }
  | { event: "tool.requested"; data: ToolRequest }
  | { event: "changes"; data: Changes }
  | { event: "verify.started"; data: { command: string } }
  | { event: "verify.output"; data: { text: string } }
  | { event: "verify.completed"; data: Verification }
  | {
      event: "result";
      data: {
        finalText: string;
        tokenUsage?: Usage;
        metadata: { sessionId: string; traceId?: string };
        timing: { totalMs: number };
      };
    }
  | { event: "error"; data: { message?: string; error?: WireError } }
  | { event: "done"; data: { status: "completed" | "failed"; message?: string; totalCostUsd?: number | null } };

export type PromptStatus =
  | "success"
  | "failed"
  | "budget_exhausted"
  | "blocked_on_approval"
  | "awaiting_question"
  | "awaiting_plan_decision"
  | "awaiting_interaction"
  | "unknown";

/** Built by the client from the stream. Fields after `costUsd` are ours. */
export interface PromptResult {
  success: boolean;
  status: PromptStatus;
  durationMs: number;
  response?: string;
  error?: string;
  errorCode?: string;
  executionId?: string;
  traceId?: string;
  toolInvocations: { tool: string; status: ToolState["status"]; input: unknown; output?: string }[];
  approval?: HubApproval;
  question?: Question;
  usage?: Usage;
  /** Null when unknown. */
  costUsd: number | null;
  sandboxId: string;
  sessionId?: string;
  harness?: HarnessId;
  model?: string;
  warnings: string[];
  changes?: Changes;
  verification?: Verification;
}
