import * as v from "valibot";
import type { WireError } from "../base/errors.ts";
import { Env, Text, TimeoutMs } from "./sandbox.ts";

/** POST …/runtime/terminals/commands, and our …/commands/stream. `command` is a shell script. */
export const ExecRequest = v.object({
  command: Text,
  cwd: v.optional(Text),
  env: v.optional(Env),
  timeout: v.optional(TimeoutMs),
  /** Streams only: keep stdin open for POST …/commands/{commandId}/stdin, until one is sent with `?end=1`. */
  stdin: v.optional(v.boolean()),
});
export type ExecRequest = v.InferOutput<typeof ExecRequest>;

export interface ExecResult {
  exitCode: number;
  stdout: string;
  stderr: string;
  /** Only the end of the output was kept. */
  truncated?: boolean;
}

/** Output is base64. A timeout ends the stream with a TIMEOUT error. */
export type ExecEvent =
  | { event: "started"; data: { commandId: string } }
  | { event: "stdout" | "stderr"; data: { base64: string } }
  | { event: "exit"; data: { exitCode: number } }
  | { event: "error"; data: { error: WireError } };
