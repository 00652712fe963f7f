// Programs that run in the background of a sandbox.
import * as v from "valibot";
import { LIMITS } from "../base/names.ts";
import { Text } from "../base/validate.ts";
import { ExecResult, TimeoutOrNone } from "./exec.ts";
import type { EventOf, Routes } from "./route.ts";
import { Env } from "./sandbox.ts";
import { ErrorObject, QuerySwitch, wholeNumber, wrapped } from "./schemas.ts";

const SpawnRequest = v.object({
  executable: Text,
  args: v.optional(v.array(v.pipe(v.string(), v.excludes("\0", "must not hold a NUL byte"))), []),
  /** Ours: `executable` is a shell script, and `args` are its `$1` and on. */
  shell: v.optional(v.boolean()),
  cwd: v.optional(Text),
  env: v.optional(Env),
  inheritEnv: v.optional(v.boolean()),
  blocking: v.optional(v.boolean()),
  timeoutMs: v.optional(TimeoutOrNone, 0),
  stdin: v.optional(v.string()),
  idempotencyKey: v.optional(Text),
  /** How long it is remembered after it has ended. */
  retentionMs: v.optional(wholeNumber(0, LIMITS.timeoutMs), 3_600_000),
});
export type SpawnRequest = v.InferOutput<typeof SpawnRequest>;

const ProcessEnding = v.object({
  /** Null while it runs, and when we ended it: `error` then says why. */
  exitCode: v.nullable(v.number()),
  error: v.optional(ErrorObject),
});

const ProcessInfo = v.object({
  pid: v.number(),
  command: v.string(),
  cwd: v.string(),
  running: v.boolean(),
  ...ProcessEnding.entries,
  startedAt: v.string(),
  exitedAt: v.optional(v.string()),
});
export type ProcessInfo = v.InferOutput<typeof ProcessInfo>;

/** Only a blocking spawn has an exit code, output and a duration. */
const Spawned = v.object({
  pid: v.number(),
  command: v.string(),
  logsUrl: v.string(),
  ...v.partial(ExecResult).entries,
  durationMs: v.optional(v.number()),
});
export type Spawned = v.InferOutput<typeof Spawned>;

const Output = v.object({ data: v.string(), timestamp: v.number() });
/** `dropped` stands for output that is no longer kept. */
const LOG_EVENTS = { stdout: Output, stderr: Output, dropped: v.object({}), exit: ProcessEnding };
export type LogEvent = EventOf<typeof LOG_EVENTS>;

export const PROCESS_ROUTES = {
  "POST /v1/sandboxes/{id}/runtime/process/spawn": {
    summary: "Start a process",
    body: SpawnRequest,
    reply: wrapped(Spawned),
    status: 201,
  },
  "GET /v1/sandboxes/{id}/runtime/process": { summary: "List processes", reply: wrapped(v.array(ProcessInfo)) },
  "GET /v1/sandboxes/{id}/runtime/process/{pid}": { summary: "Get a process", reply: wrapped(ProcessInfo) },
  "DELETE /v1/sandboxes/{id}/runtime/process/{pid}": {
    summary: "Send a process a signal",
    query: { signal: v.optional(Text, "SIGTERM"), tree: QuerySwitch },
    reply: wrapped(
      v.object({ pid: v.number(), signal: v.string(), tree: v.optional(v.boolean()), killed: v.boolean() }),
    ),
  },
  "GET /v1/sandboxes/{id}/runtime/process/{pid}/logs": {
    summary: "Follow a process's output from its start until it exits",
    events: LOG_EVENTS,
  },
} satisfies Routes;
