import * as v from "valibot";
import { type HarnessId, IMAGE_TYPES, LIMITS, RUNTIME_IDS, SESSION_ID } from "../base/names.ts";
import { Text } from "../base/validate.ts";
import { Connections } from "../formats/profile/hosted-fields.ts";
import { mapOf } from "../formats/profile/shapes.ts";
import { Topic } from "./about.ts";
import { Budget, BudgetId } from "./budget.ts";
import { Changes } from "./changes.ts";
import { Harness } from "./harness.ts";
import type { HubApproval } from "./hub.ts";
import type { EventOf, Routes } from "./route.ts";
import { Backend, TimeoutMs } from "./sandbox.ts";
import { CostUsd, ErrorObject, MaybeText, matching, Usage } from "./schemas.ts";
import { HiddenTests, type Receipt, TurnCheck, Verification } from "./verification.ts";

/** Values for a profile's secret-refs, by name. They are held in memory and never stored. */
export const Secrets = mapOf(v.string("must be a string"));

const Image = v.object({
  mediaType: v.picklist(IMAGE_TYPES),
  data: v.pipe(v.string(), v.maxLength(Math.ceil(LIMITS.imageBytes / 3) * 4, "must be at most 5 MiB"), v.base64()),
});
export type Image = v.InferOutput<typeof Image>;

/** A part's text is base64 of UTF-8. Fields after `backend` are ours. */
export const TurnRequest = v.object({
  id: v.optional(v.literal("default", 'must be "default": a sandbox has no other agents')),
  parts: v.pipe(v.array(v.object({ type: v.literal("text"), text: v.string() })), v.minLength(1)),
  sessionId: v.optional(matching(SESSION_ID)),
  backend: v.optional(Backend),
  /** Refuse a `sessionId` that does not exist, instead of starting a session of that name. */
  requireSession: v.optional(v.boolean()),
  systemPrompt: v.optional(Text),
  topic: v.optional(Topic),
  images: v.optional(v.pipe(v.array(Image), v.maxLength(LIMITS.images))),
  /** Bring the user's own instructions, skills and commands. The session keeps this choice. */
  personal: v.optional(v.boolean()),
  secrets: v.optional(Secrets),
  /** Hub tools for this turn, on top of the profile's. */
  connections: v.optional(Connections),
  /** Store an allow policy for each write action of `connections`. */
  allowWrites: v.optional(v.boolean()),
  timeoutMs: v.optional(TimeoutMs),
  budget: v.optional(Budget),
  /** In place of `budget`: one that has been opened already, which other turns may share. */
  budgetId: v.optional(BudgetId),
  /** The sandbox keeps it for later turns. Null leaves this turn unchecked. */
  verify: v.nullish(TurnCheck),
  /** They judge this turn alone. The agent is not told of its check, nor handed its failure. */
  hiddenTests: v.optional(HiddenTests),
  /** Report the workspace's changes when the turn ends, however it ends. Implied by `verify`. */
  reportChanges: v.optional(v.boolean()),
});
export type TurnRequestInput = v.InferInput<typeof TurnRequest>;
export type TurnRequest = v.InferOutput<typeof TurnRequest>;

export const SelectBackend = v.object({ backend: v.optional(Backend), runtime: v.optional(v.picklist(RUNTIME_IDS)) });
export type SelectBackend = v.InferOutput<typeof SelectBackend>;

export const SelectedBackend = v.object({
  harness: Harness,
  provider: v.string(),
  /** Absent when the agent's own default is used. */
  model: MaybeText,
  /** Nobody named the harness, so the engine chose it. */
  detected: v.boolean(),
});
export type SelectedBackend = v.InferOutput<typeof SelectedBackend>;

const ToolState = v.object({
  status: v.picklist(["pending", "running", "completed", "error", "failed"]),
  input: v.optional(v.unknown()),
  output: MaybeText,
  error: MaybeText,
});
export type ToolState = v.InferOutput<typeof ToolState>;

/** Something that the agent waits for a person to answer. Our engine sends only the kind `question`. */
const Question = v.object({
  id: v.string(),
  kind: v.string(),
  title: v.string(),
  body: MaybeText,
  answerSpec: v.optional(v.unknown()),
});
export type Question = v.InferOutput<typeof Question>;

const PART_IDS = { id: v.string(), sessionID: v.string(), messageID: v.string() };
const Part = v.variant("type", [
  v.object({ ...PART_IDS, type: v.picklist(["text", "reasoning"]), text: v.string() }),
  v.object({ ...PART_IDS, type: v.literal("tool"), tool: v.string(), state: ToolState }),
]);
export type Part = v.InferOutput<typeof Part>;

/**
 * The prompt stream. Our engine sends text as a `delta` with an empty `part.text`; with no `delta`, `part.text` is
 * the part's whole text so far. It ends `result` (with whatever text there is), `error` if it failed, then `done`.
 */
export const TURN_EVENTS = {
  "execution.started": v.object({
    executionId: v.string(),
    sessionId: v.string(),
    backend: v.optional(SelectedBackend),
  }),
  token: v.object({ delta: MaybeText, value: MaybeText }),
  "message.part.updated": v.object({ part: Part, delta: MaybeText }),
  status: v.object({ status: v.string(), detail: MaybeText }),
  warning: v.object({ code: v.string(), message: v.string() }),
  interaction: v.object({ request: Question }),
  changes: Changes,
  "verify.started": v.object({ command: v.string() }),
  "verify.output": v.object({ text: v.string() }),
  "verify.completed": Verification,
  /** The failure is handed back to the agent, for the nth time. */
  "verify.retry": v.object({ retry: v.number(), of: v.number() }),
  result: v.object({
    finalText: v.string(),
    tokenUsage: v.optional(Usage),
    metadata: v.object({ sessionId: v.string(), traceId: MaybeText }),
    timing: v.object({ totalMs: v.number() }),
  }),
  error: v.object({ message: MaybeText, error: v.optional(ErrorObject) }),
  done: v.object({
    status: v.picklist(["completed", "failed"]),
    message: MaybeText,
    totalCostUsd: v.optional(CostUsd),
    costEstimated: v.optional(v.boolean()),
  }),
};
export type TurnEvent = EventOf<typeof TURN_EVENTS>;

const ExecutionId = v.pipe(v.string(), v.regex(/^\w[\w.-]{0,127}$/, "must be 1 to 128 letters, digits or ._-"));

export const TURN_ROUTES = {
  "POST /v1/sandboxes/{id}/runtime/agents/run/stream": {
    summary: "Start a turn, or join or replay the one with this x-execution-id",
    headers: { "x-execution-id": v.optional(ExecutionId) },
    body: TurnRequest,
    events: TURN_EVENTS,
  },
  "POST /v1/sandboxes/{id}/runtime/agents/run/cancel": {
    summary: "Cancel one turn, or all of a sandbox's",
    body: v.object({ executionId: MaybeText }),
    reply: v.object({ cancelled: v.number() }),
  },
} satisfies Routes;

/** Built by the client from the stream. Fields after `costUsd` are ours. */
export interface PromptResult {
  success: boolean;
  status: "success" | "failed" | "budget_exhausted" | "blocked_on_approval" | "awaiting_question";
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
  /** A model with no price of its own was charged at its family's dearest. */
  costEstimated?: boolean;
  sandboxId: string;
  sessionId?: string;
  harness?: HarnessId;
  model?: string;
  warnings: string[];
  changes?: Changes;
  verification?: Verification;
  /** How many times a failed check was handed back to the agent. */
  retries?: number;
  receipt?: Receipt;
}

/** The kind of run that `agent prompt` starts: one turn, in a sandbox that exists or in a new one. */
export const PromptSpec = v.object({
  text: v.string(),
  /** Left out when the run brings a sandbox of its own. */
  sandboxId: v.optional(Text),
  /**
   * The run whose conversation goes on; `sandboxId` chooses among its attempts.
   * A `sandbox` then names the folder whose changes are merged in first.
   */
  continues: v.optional(Text),
  /** Hand a conflict in that merge to the agent, in place of refusing. */
  resolve: v.optional(v.boolean()),
  /** One turn for each, side by side, under one budget. It needs a check. */
  attempts: v.optional(v.pipe(v.array(Backend), v.minLength(2), v.maxLength(LIMITS.attempts))),
  ...v.omit(TurnRequest, ["id", "parts", "secrets", "budgetId"]).entries,
});
export type PromptSpec = v.InferOutput<typeof PromptSpec>;
export type PromptSpecInput = v.InferInput<typeof PromptSpec>;

/** What a prompt may be resumed with. */
export const PromptInput = v.pick(TurnRequest, ["timeoutMs"]);
export type PromptInput = v.InferOutput<typeof PromptInput>;

export type PromptEvent =
  | TurnEvent
  /** The run's own sandbox was made, or was deleted because nothing had been done in it. */
  | { event: "sandbox.created" | "sandbox.deleted"; data: { sandboxId: string; warnings?: string[] } }
  /** The conversation goes on in the sandbox that it is in. */
  | { event: "sandbox.chosen"; data: { sandboxId: string } }
  | { event: "attempt.ended"; data: { name: string; error?: string } }
  /** The events of that attempt's turn follow. With no `reason`, none passed. */
  | { event: "attempt.chosen"; data: { name: string; sandboxId: string; reason?: string } };
