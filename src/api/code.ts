import * as v from "valibot";
import { Text } from "../base/validate.ts";
import { ExecResult, OUTPUT_EVENTS, TimeoutOrNone } from "./exec.ts";
import type { Routes } from "./route.ts";
import { Env } from "./sandbox.ts";
import { Strings, Success, wrapped } from "./schemas.ts";

export const LANGUAGES = ["python", "node", "typescript", "bash"] as const;

/** `cwd` and `env` stay set in the kernel. */
export const CodeRequest = v.object({
  language: v.picklist(LANGUAGES),
  source: Text,
  sessionId: v.optional(Text, "default"),
  timeoutMs: v.optional(TimeoutOrNone),
  cwd: v.optional(Text),
  env: v.optional(Env),
});
export type CodeInput = v.InferInput<typeof CodeRequest>;
export type CodeRequest = v.InferOutput<typeof CodeRequest>;

/** What a kernel says of a cell: its last expression as text, and its plots as base64. */
export const CellReply = v.object({
  exitCode: v.number(),
  results: v.array(
    v.variant("type", [
      v.object({ type: v.literal("text"), text: v.string() }),
      v.object({ type: v.literal("image"), mimeType: v.literal("image/png"), data: v.string() }),
    ]),
  ),
});
export type CellReply = v.InferOutput<typeof CellReply>;

/** `notes` says when the session's state has been lost. */
const CodeOutcome = v.object({ ...CellReply.entries, durationMs: v.number(), notes: Strings });
export type CodeOutcome = v.InferOutput<typeof CodeOutcome>;

const KernelInfo = v.object({ key: v.string(), language: v.string(), sessionId: v.string() });

export const CODE_ROUTES = {
  "POST /v1/sandboxes/{id}/runtime/code/exec": {
    summary: "Run code in a kernel",
    body: CodeRequest,
    reply: wrapped(v.object({ ...CodeOutcome.entries, ...ExecResult.entries })),
  },
  "POST /v1/sandboxes/{id}/runtime/code/stream": {
    summary: "Run code in a kernel and stream its output",
    body: CodeRequest,
    events: { ...OUTPUT_EVENTS, result: CodeOutcome },
  },
  "GET /v1/sandboxes/{id}/runtime/code/kernels": {
    summary: "List running kernels",
    reply: v.object({ kernels: v.array(KernelInfo) }),
  },
  "POST /v1/sandboxes/{id}/runtime/code/kernels/{key}/restart": { summary: "Restart a kernel", reply: Success },
} satisfies Routes;
