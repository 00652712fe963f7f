// Terminals in a sandbox, as the API and its sockets describe them.

import * as v from "valibot";
import { Harness } from "./harness.ts";
import { TurnRequest } from "./prompt.ts";
import type { Routes } from "./route.ts";
import { CostUsd, ErrorObject, MaybeText, Strings, Success, Usage } from "./schemas.ts";

/** A terminal larger than any screen gets the largest that we emulate. */
const side = (least: number, most: number): v.GenericSchema<number> =>
  v.pipe(
    v.number(),
    v.integer(),
    v.minValue(1),
    v.transform((cells) => Math.min(Math.max(cells, least), most)),
  );
const Cols = side(2, 1000);
const Rows = side(1, 500);

const ShellRequest = v.object({ cols: v.optional(Cols, 120), rows: v.optional(Rows, 36) });

export type TerminalSize = v.InferOutput<typeof ShellRequest>;

const InteractiveRequest = v.object({
  ...v.pick(TurnRequest, [
    "backend",
    "requireSession",
    "systemPrompt",
    "personal",
    "secrets",
    "connections",
    "allowWrites",
  ]).entries,
  ...ShellRequest.entries,
  initialPrompt: v.string(),
});
export type InteractiveRequestInput = v.InferInput<typeof InteractiveRequest>;

/** A viewer sends these as JSON text, `init` first. */
export const ViewerMessage = v.pipe(
  v.string(),
  v.parseJson(),
  v.variant("type", [
    v.object({ type: v.picklist(["init", "resize"]), cols: Cols, rows: Rows }),
    v.object({ type: v.literal("input"), data: v.string() }),
  ]),
);
export type ViewerFrame = v.InferOutput<typeof ViewerMessage>;

const IDENTITY = {
  sandboxId: v.string(),
  sessionId: v.string(),
  /** Absent for a shell. */
  harness: v.optional(Harness),
  startedAt: v.string(),
  /** Tells apart the terminals that one session has had. */
  incarnationId: v.string(),
  warnings: v.optional(Strings),
};

const RunningTerminal = v.object({
  ...IDENTITY,
  state: v.literal("running"),
  streamUrl: v.string(),
  webUrl: v.string(),
});
export type RunningTerminal = v.InferOutput<typeof RunningTerminal>;

/** `stopped`: by us or on request. `lost`: with its sandbox or engine. */
const REASONS = ["exited", "stopped", "lost"] as const;
const TerminalEnding = v.object({
  reason: v.picklist(REASONS),
  exitCode: v.optional(v.number()),
  error: v.optional(ErrorObject),
});
export type TerminalEnding = v.InferOutput<typeof TerminalEnding>;

const ExitedTerminal = v.object({
  ...IDENTITY,
  ...TerminalEnding.entries,
  state: v.literal("exited"),
  usage: v.optional(Usage),
  costUsd: v.optional(CostUsd),
});
export type ExitedTerminal = v.InferOutput<typeof ExitedTerminal>;

const TerminalStatus = v.variant("state", [RunningTerminal, ExitedTerminal]);
export type TerminalStatus = v.InferOutput<typeof TerminalStatus>;

/** Sent as JSON text, between binary frames of output. Each of those holds whole characters and sequences. */
export type ControlFrame = ({ type: "size"; viewers: number } & TerminalSize) | ({ type: "exit" } & ExitedTerminal);

const SessionSummary = v.object({
  sessionId: v.string(),
  kind: v.picklist(["interactive", "headless", "shell"]),
  /** Of its latest turn or terminal. */
  state: v.picklist(["running", "completed", "failed", "interrupted", ...REASONS]),
  harness: IDENTITY.harness,
  model: MaybeText,
  /** Over all its turns and terminals. */
  costUsd: CostUsd,
  viewers: v.optional(v.number()),
  webUrl: MaybeText,
});
export type SessionSummary = v.InferOutput<typeof SessionSummary>;

export const TERMINAL_ROUTES = {
  "POST /v1/sandboxes/{id}/runtime/terminals": {
    summary: "Open a shell, and get its link",
    body: ShellRequest,
    reply: RunningTerminal,
  },
  "GET /v1/sandboxes/{id}/runtime/terminals": {
    summary: "List the running terminals, with their links",
    reply: v.object({ terminals: v.array(RunningTerminal) }),
  },
  "GET /v1/sandboxes/{id}/runtime/terminals/{sessionId}": { summary: "Get a terminal", reply: TerminalStatus },
  "POST /v1/sandboxes/{id}/runtime/terminals/{sessionId}/input": {
    summary: "Type in a terminal",
    body: v.object({ data: v.string() }),
    reply: Success,
  },
  "POST /v1/sandboxes/{id}/runtime/terminals/{sessionId}/resize": {
    summary: "Resize a terminal, until a viewer joins, leaves or resizes",
    body: v.object({ cols: Cols, rows: Rows }),
    reply: Success,
  },
  "DELETE /v1/sandboxes/{id}/runtime/terminals/{sessionId}": { summary: "End a terminal", reply: TerminalStatus },
  "GET /v1/sandboxes/{id}/runtime/agents/sessions": {
    summary: "List conversations and terminals",
    reply: v.object({ sessions: v.array(SessionSummary) }),
  },
  "POST /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive": {
    summary: "Open an agent's own interface, and get its link",
    body: InteractiveRequest,
    reply: TerminalStatus,
  },
  "GET /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive": {
    summary: "Get a session's latest terminal",
    reply: TerminalStatus,
  },
  "DELETE /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive": {
    summary: "End a session's terminal",
    reply: TerminalStatus,
  },
} satisfies Routes;
