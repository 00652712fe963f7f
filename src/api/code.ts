import * as v from "valibot";
import type { WireError } from "../base/errors.ts";
import { Env, Text, TimeoutMs } from "./sandbox.ts";

export const LANGUAGES = ["python", "node", "typescript", "bash"] as const;

/** POST …/runtime/code/exec, and our …/code/stream. `cwd` and `env` stay set in the kernel. */
export const CodeRequest = v.object({
  language: v.picklist(LANGUAGES),
  source: Text,
  sessionId: v.optional(Text, "default"),
  timeoutMs: v.optional(TimeoutMs),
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

export interface CodeOutcome extends CellReply {
  durationMs: number;
  /** Says when the session's state has been lost. */
  notes: string[];
}

/** Output is base64. */
export type CodeEvent =
  | { event: "stdout" | "stderr"; data: { base64: string } }
  | { event: "result"; data: CodeOutcome }
  | { event: "error"; data: { error: WireError } };
