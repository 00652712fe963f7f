import * as v from "valibot";
import { LIMITS } from "../base/names.ts";
import { Text } from "../base/validate.ts";
import type { Routes } from "./route.ts";
import { Env, TimeoutMs } from "./sandbox.ts";
import { QuerySwitch, Success, wholeNumber } from "./schemas.ts";

/** 0 asks for no limit, and gets the longest that a timer can wait. */
export const TimeoutOrNone = v.pipe(
  wholeNumber(0, LIMITS.timeoutMs),
  v.transform((ms) => ms || LIMITS.timeoutMs),
);

/** `command` is a shell script. */
export const ExecRequest = v.object({
  command: Text,
  cwd: v.optional(Text),
  env: v.optional(Env),
  timeout: v.optional(TimeoutMs),
  /** Ours: first start the sandbox's services, as a turn does. */
  services: v.optional(v.boolean()),
  /** Streams only: keep stdin open for POST …/commands/{commandId}/stdin, until one is sent with `?end=1`. */
  stdin: v.optional(v.boolean()),
});
export type ExecRequest = v.InferOutput<typeof ExecRequest>;

export const ExecResult = v.object({
  exitCode: v.number(),
  stdout: v.string(),
  stderr: v.string(),
  /** Only the end of the output was kept. */
  truncated: v.optional(v.boolean()),
});
export type ExecResult = v.InferOutput<typeof ExecResult>;

const Chunk = v.object({ base64: v.string() });
export const OUTPUT_EVENTS = { stdout: Chunk, stderr: Chunk };

export const EXEC_ROUTES = {
  "POST /v1/sandboxes/{id}/runtime/terminals/commands": {
    summary: "Run a command and wait for it",
    body: v.object({ ...ExecRequest.entries, stdin: v.optional(v.literal(false, "needs …/commands/stream")) }),
    reply: v.object({ result: ExecResult }),
  },
  "POST /v1/sandboxes/{id}/runtime/commands/stream": {
    summary: "Run a command and stream its output",
    body: ExecRequest,
    events: {
      started: v.object({ commandId: v.string() }),
      ...OUTPUT_EVENTS,
      exit: v.object({ exitCode: v.number() }),
    },
  },
  "POST /v1/sandboxes/{id}/runtime/commands/{commandId}/stdin": {
    summary: "Write to a running command",
    query: { end: QuerySwitch },
    body: "application/octet-stream",
    reply: Success,
  },
} satisfies Routes;
