// A run: a prompt, a batch, a fleet's run, a supervised team, a graph's run or a measurement.

import * as v from "valibot";
import { RUN_NAME } from "../base/names.ts";
import { Text } from "../base/validate.ts";
import { PromptSpec, Secrets } from "./prompt.ts";
import type { EventOf, Parsed, Routes } from "./route.ts";
import { CreateSandbox, type ProgressEvent } from "./sandbox.ts";
import {
  CostUsd,
  DiffSize as Diff,
  ErrorObject,
  MaybeText,
  matching,
  PROGRESS_EVENTS,
  QueryCount,
  QuerySwitch,
  Strings,
  wholeNumber,
} from "./schemas.ts";
import { Receipt } from "./verification.ts";

/** What a client says each time that it sets a run going. */
const Launch = v.object({
  /** It belongs to no client: it goes on when they leave, and after a restart. */
  detach: v.optional(v.boolean(), false),
  /** Send its events until it ends. */
  follow: v.optional(v.boolean(), true),
  /** Where in its log they start. Unset: where it was last set going. */
  after: v.optional(wholeNumber(0)),
  secrets: v.optional(Secrets),
});
export type Launch = v.InferOutput<typeof Launch>;

export const StartRun = v.object({
  kind: Text,
  /** Checked by its kind. */
  spec: v.unknown(),
  /** What its sandboxes are made from. */
  sandbox: v.optional(CreateSandbox),
  name: v.optional(matching(RUN_NAME)),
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
const RunStatus = v.picklist(["running", "waiting", "interrupted", "completed", "failed", "cancelled"]);
export type RunStatus = v.InferOutput<typeof RunStatus>;

/** What a check said. There is none where nothing was checked. */
const Verdict = v.picklist(["passed", "failed"]);
export type Verdict = v.InferOutput<typeof Verdict>;

export type DiffSize = v.InferOutput<typeof Diff>;

/** One diff that a run hands back. */
const RunResult = v.object({
  /** Unique in its run, such as `fix-login/codex` in a batch. */
  name: v.string(),
  changesId: MaybeText,
  /** Where the work is, if it has not been saved as changes. */
  sandboxId: MaybeText,
  sandboxDeleted: v.optional(v.boolean()),
  diff: v.optional(Diff),
  verdict: v.optional(Verdict),
  receipt: v.optional(Receipt),
  applied: v.boolean(),
  /** The changes that the user last took, into their files or onto a branch, where those are only a part of it. */
  partId: MaybeText,
  /** The branch that it was last put on, and the changes that went there, if those are only a part of it. */
  onBranch: v.optional(v.object({ name: MaybeText, partId: MaybeText })),
  /** Why it is the best of the run's attempts. Commands take it unless they are told another. */
  best: MaybeText,
  /** What to know before applying it, such as protected files that were changed. */
  warnings: v.optional(Strings),
});
export type RunResult = v.InferOutput<typeof RunResult>;

export const Run = v.object({
  id: v.string(),
  kind: v.string(),
  parentId: MaybeText,
  key: MaybeText,
  name: MaybeText,
  /** The top of the repository that it works on, or else its folder. A server has only a label for that. */
  project: MaybeText,
  task: v.string(),
  status: RunStatus,
  waitingFor: MaybeText,
  /** It failed on a question, or on a call that needs approval, and nobody has answered yet. */
  unanswered: v.optional(v.boolean()),
  /** The agents that have called a model for it. */
  agents: v.optional(Strings),
  error: v.optional(ErrorObject),
  detached: v.boolean(),
  /** The secrets that it has to be given again when it is resumed. */
  secretNames: Strings,
  createdAt: v.string(),
  endedAt: MaybeText,
  /** That of its best result, or else passed only if all its checked results did. */
  verdict: v.nullable(Verdict),
  resultCount: v.number(),
  /** Over all its results. */
  diff: v.nullable(Diff),
  applied: v.boolean(),
  totalTokens: v.number(),
  costUsd: CostUsd,
});
export type Run = v.InferOutput<typeof Run>;

const RunDetails = v.object({
  ...Run.entries,
  results: v.array(RunResult),
  /** What the network limit kept its sandboxes from, while those exist. */
  refusedHosts: v.optional(Strings),
  /** For a prompt, if asked: all its text, and the Hub tools that it was granted. */
  prompt: v.optional(v.pick(PromptSpec, ["text", "connections", "continues"])),
  report: v.optional(v.unknown()),
});
export interface RunDetails<Report = unknown> extends v.InferOutput<typeof RunDetails> {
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
const RUN_EVENTS = {
  ...PROGRESS_EVENTS,
  run: Run,
  /** `next` is the `after` that goes on from here. */
  log: v.object({ entry: v.object({ event: v.string(), data: v.unknown(), at: v.number() }), next: v.number() }),
  stopped: Run,
};
export type RunStreamEvent = EventOf<typeof RUN_EVENTS>;

const RUN_FILTER = {
  project: MaybeText,
  kind: MaybeText,
  name: MaybeText,
  /** Only runs with a turn in a session of this name. */
  session: MaybeText,
  agent: MaybeText,
  /** `needs-user` is those that are waiting, interrupted or unanswered. */
  status: v.optional(v.picklist([...RunStatus.options, "needs-user"])),
  /** Text in its task, name or id. */
  search: MaybeText,
  /** `attention` puts first the runs that need the user, and then those that are running. */
  order: v.optional(v.picklist(["attention", "newest"]), "attention"),
  limit: v.optional(QueryCount, "20"),
};
export type RunFilter = Parsed<typeof RUN_FILTER>;

export const RUN_ROUTES = {
  "POST /v1/runs": { summary: "Start a run, or rejoin one by its key", body: StartRun, events: RUN_EVENTS },
  "GET /v1/runs": {
    summary: "List runs, with those that need the user first",
    query: RUN_FILTER,
    reply: v.object({ runs: v.array(Run) }),
  },
  "GET /v1/runs/{id}": {
    summary: "Get a run with its results, and with its report or prompt if asked",
    query: { report: QuerySwitch, prompt: QuerySwitch },
    reply: RunDetails,
  },
  "GET /v1/runs/{id}/events": {
    summary: "Read or follow a run's log",
    query: { after: v.optional(QueryCount, "0"), follow: QuerySwitch },
    events: RUN_EVENTS,
  },
  "POST /v1/runs/{id}/resume": { summary: "Go on with a run", body: ResumeRun, events: RUN_EVENTS },
  "POST /v1/runs/{id}/cancel": { summary: "Stop a run, keeping its work", reply: Run },
  "POST /v1/runs/{id}/detach": { summary: "Let a run go on without its client", reply: Run },
  "DELETE /v1/runs/{id}": {
    summary: "Delete a run, with its sandboxes and results",
    reply: v.object({ runId: v.string() }),
  },
} satisfies Routes;
