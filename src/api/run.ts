// A run: a prompt, a batch, a fleet's run, a supervised team, a graph's run or a measurement.
import * as v from "valibot";
import type { WireError } from "../base/errors.ts";
import { RUN_NAME } from "../base/names.ts";
import { Secrets } from "./prompt.ts";
import { CreateSandbox, type ProgressEvent, Text } from "./sandbox.ts";

const Offset = v.pipe(v.number(), v.safeInteger(), v.minValue(0));

/** What a client says each time that it sets a run going. */
const Launch = v.object({
  /** It belongs to no client: it goes on when they leave, and after a restart. */
  detach: v.optional(v.boolean(), false),
  /** Send its events until it ends. */
  follow: v.optional(v.boolean(), true),
  /** Where in its log they start. Unset: where it was last set going. */
  after: v.optional(Offset),
  secrets: v.optional(Secrets),
});
export type Launch = v.InferOutput<typeof Launch>;

export const StartRun = v.object({
  kind: Text,
  /** Checked by its kind. */
  spec: v.unknown(),
  /** What its sandboxes are made from. */
  sandbox: v.optional(CreateSandbox),
  name: v.optional(v.pipe(v.string(), v.regex(RUN_NAME.pattern, `must be ${RUN_NAME.expected}`))),
  /** Sending it again rejoins the run, which goes on meanwhile. */
  key: v.optional(Text),
  project: v.optional(Text),
  ...Launch.entries,
});
export type StartRun = v.InferOutput<typeof StartRun>;
export type StartRunInput = v.InferInput<typeof StartRun>;

export const ResumeRun = v.object({
  /** Such as a gate's answer or higher caps. Checked by its kind. */
  input: v.optional(v.unknown()),
  ...Launch.entries,
});
export type ResumeRun = v.InferOutput<typeof ResumeRun>;
export type ResumeRunInput = v.InferInput<typeof ResumeRun>;

/** `waiting` needs the user. `interrupted` lost its client or its engine. All but `completed` can be resumed. */
export type RunStatus = "running" | "waiting" | "interrupted" | "completed" | "failed" | "cancelled";

/** What a check said. There is none where nothing was checked. */
export type Verdict = "passed" | "failed";

export interface DiffSize {
  files: number;
  additions: number;
  deletions: number;
}

/** One diff that a run hands back. */
export interface RunResult {
  /** Unique in its run, such as `fix-login/codex` in a batch. */
  name: string;
  changesId?: string;
  /** Where the work is, if it has not been saved as changes. */
  sandboxId?: string;
  diff?: DiffSize;
  verdict?: Verdict;
  applied: boolean;
  /** What to know before applying it, such as protected files that were changed. */
  warnings?: string[];
}

export interface Run {
  id: string;
  kind: string;
  parentId?: string;
  key?: string;
  name?: string;
  /** The top of the repository that it works on, or else its folder. A server has only a label for that. */
  project?: string;
  task: string;
  status: RunStatus;
  waitingFor?: string;
  error?: WireError;
  detached: boolean;
  /** The secrets that it has to be given again when it is resumed. */
  secretNames: string[];
  createdAt: string;
  endedAt?: string;
  /** Passed only if all its checked results did. */
  verdict: Verdict | null;
  resultCount: number;
  /** Over all its results. */
  diff: DiffSize | null;
  applied: boolean;
  totalTokens: number;
  /** Null when unknown. */
  costUsd: number | null;
}

export interface RunDetails<Report = unknown> extends Run {
  results: RunResult[];
  /** What the command that started it prints, in its kind's own shape. */
  report?: Report;
}

/** What any kind may log, besides its own events. */
export type CommonEvent =
  | ProgressEvent
  | { event: "warning"; data: { message: string } }
  /** Each time that it is set going, and each time that it stops. */
  | { event: "run.status"; data: Pick<Run, "status" | "waitingFor" | "error"> };

export interface LoggedEvent {
  event: string;
  data: unknown;
}

/** `at` is in milliseconds since 1970. */
export type LogEntry<Event = LoggedEvent> = (Event | CommonEvent) & { at: number };

/** Progress until there is a run, then the run, its log, and the run again if it has stopped. */
export type RunStreamEvent<Event = LoggedEvent> =
  | ProgressEvent
  | { event: "run" | "stopped"; data: Run }
  /** `next` is the `after` that goes on from here. */
  | { event: "log"; data: { entry: LogEntry<Event>; next: number } }
  | { event: "error"; data: { error: WireError } };
