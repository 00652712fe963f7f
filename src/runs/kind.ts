// What a kind of run supplies, and what it is given.
import type * as v from "valibot";
import type { CommonEvent, LogEntry, LoggedEvent, ResumeRunInput, StartRun, StartRunInput } from "../api/run.ts";
import { TangleError } from "../base/errors.ts";
import type { Progress } from "../drivers/driver.ts";
import type { Context, Engine } from "../engine/engine.ts";
import type { EventLog } from "../engine/event-log.ts";
import { completeTemplate, startNewSandbox } from "../engine/sandboxes/create.ts";
import type { RunRecord } from "../engine/store/runs.ts";
import type { SandboxRecord } from "../engine/store/store.ts";
import type { SandboxTemplate } from "../engine/store/templates.ts";
import { historyOf, type NewResult, saveResult } from "./records.ts";

/** The shapes of one kind: what starts it, what may resume it, what it keeps on its record, and what it logs. */
export interface Shapes {
  spec: unknown;
  input?: unknown;
  state?: unknown;
  event: LoggedEvent;
}

export type RecordOf<Kind extends Shapes> = RunRecord<Kind["spec"], Kind["state"]>;

/** How a run stopped. With no error it completed; with `waitingFor` it needs the user. */
export interface Ending {
  error?: TangleError;
  waitingFor?: string;
}

/** Runs that a run starts stop when it does, and are deleted with it. Each call resolves when that run has stopped. */
export interface ChildRuns {
  /** `template` takes the place of `sandbox`, so that several runs can start from one copy of a source. */
  start(request: StartRunInput, template?: SandboxTemplate): Promise<RunRecord>;
  resume(id: string, request?: ResumeRunInput): Promise<RunRecord>;
  remove(id: string): Promise<void>;
}

/** A run while its kind drives it. Its functions are arrows, so that they can be passed on as callbacks. */
export class ActiveRun<Kind extends Shapes> {
  /** Its signal aborts when the run is cancelled, loses its client, or the engine stops. */
  readonly context: Context;
  readonly children: ChildRuns;
  /** Takes input that comes while it is running. False means "start me again with it when I have stopped". */
  onInput?: (input: Kind["input"]) => boolean;
  stoppedAs?: "cancelled" | "interrupted";
  private readonly stop = new AbortController();
  private installing?: Promise<SandboxTemplate>;

  constructor(
    client: Context,
    readonly record: RecordOf<Kind>,
    readonly events: EventLog<LogEntry>,
    /** What it was resumed with. Like `secrets`, it is not stored. */
    readonly input: Kind["input"],
    readonly secrets: Record<string, string> | undefined,
    childrenOf: (context: Context) => ChildRuns,
  ) {
    const { id, project } = record;
    const signal = AbortSignal.any([this.stop.signal, client.work.signal]);
    this.context = { ...client, run: { id, rootId: client.run?.rootId ?? id, project }, signal };
    this.children = childrenOf(this.context);
  }

  readonly progress: Progress = {
    step: async (message) => this.log({ event: "progress", data: { message } }),
    output: async (text) => this.log({ event: "output", data: { text } }),
  };
  readonly log = (event: Kind["event"] | CommonEvent): void => this.events.append({ ...event, at: Date.now() });
  readonly warn = (message: string): void => this.log({ event: "warning", data: { message } });
  /** All that it has logged, in this and earlier attempts. */
  readonly history = (): Iterable<LogEntry<Kind["event"]>> => historyOf(this.context.home, this.record.id);
  /** Adds a result, or replaces the one of that name. */
  readonly setResult = (result: NewResult): void => saveResult(this.context.store, this.record.id, result);
  /** Its signal aborted because it was cancelled, and not because its client or its engine went away. */
  readonly isCancelled = (): boolean => this.stoppedAs === "cancelled";

  readonly save = (state: Kind["state"]): void => {
    this.context.store.runs.update(this.record.id, { state });
    this.record.state = state;
  };

  /** Does what `runs cancel` would. */
  readonly cancel = (cause: string, as: typeof this.stoppedAs = "cancelled"): void => {
    this.stoppedAs ??= as;
    const advice = { cause, nextStep: "Its work so far is kept.", fix: `tangle runs resume ${this.record.id}` };
    this.stop.abort(new TangleError("CANCELLED", `The run was ${as}`, advice));
  };

  /** What its sandboxes start from. The first call installs the dependencies. */
  readonly template = (): Promise<SandboxTemplate> => {
    this.installing ??= this.install();
    return this.installing;
  };

  /** Call it once no more sandboxes will be made. The template keeps the source's files on disk while the run is listed. */
  readonly releaseTemplate = (): void => this.context.store.runs.update(this.record.id, { template: undefined });

  /** Makes and starts a sandbox that is deleted with the run. */
  readonly createSandbox = async (fields?: Partial<SandboxRecord>): Promise<SandboxRecord> => {
    const { id: runId, sandboxFields } = this.record;
    return startNewSandbox(this.context, { ...sandboxFields, template: await this.template(), runId, ...fields });
  };

  private async install(): Promise<SandboxTemplate> {
    const { id, kind, template: plan } = this.record;
    if (!plan) throw new TangleError("VALIDATION_ERROR", `A run of the kind ${kind} needs a sandbox`);
    if (plan.dependencies) return { ...plan, dependencies: plan.dependencies };
    const template = await completeTemplate(this.context, plan, this.progress);
    this.context.store.runs.update(id, { template });
    template.warnings?.forEach(this.warn);
    return template;
  }
}

export interface RunKind<Kind extends Shapes = Shapes> {
  spec: v.GenericSchema<unknown, Kind["spec"]>;
  input?: v.GenericSchema<unknown, Kind["input"]>;
  /** Its ids start with this. Unset: `run`. */
  idPrefix?: string;
  /** Refuses what cannot work, before anything is copied, and says what a new run's record and input start as. */
  prepare(
    context: Context,
    request: StartRun & { spec: Kind["spec"] },
    progress: Progress,
  ): Promise<Pick<RecordOf<Kind>, "task"> & Partial<RecordOf<Kind>> & { input?: Kind["input"] }>;
  /** Takes the run as far as it goes. It is called again to resume, and must then repeat nothing that finished. */
  drive(run: ActiveRun<Kind>): Promise<Ending>;
  /** The document that its command prints. */
  report(engine: Engine, record: RecordOf<Kind>, history: Iterable<LogEntry<Kind["event"]>>): unknown;
  /** For a key that is sent again: the input to resume with. It throws if the request is for other work. */
  rejoin?(record: RecordOf<Kind>, spec: Kind["spec"], progress: Progress): Promise<Kind["input"]> | Kind["input"];
  /** Whether resuming has anything to do, or why it cannot. Unset: unless the run completed. */
  canResume?(context: Context, record: RecordOf<Kind>, input: Kind["input"]): boolean | Promise<boolean>;
  /** Whether `prune` may take it without `--force`, once its results are applied. Unset: if it completed. */
  isFinished?(record: RecordOf<Kind>): boolean;
  /** What `prune` calls it. Unset: the name of the kind. */
  prunedAs?: string;
  /** For a run that works in a sandbox of the user's, which outlasts it: that sandbox. `prune` takes the two together. */
  usersSandbox?(record: RecordOf<Kind>): string | undefined;
  /** Removes what it keeps besides the run's sandboxes, changes, budget, results and folder. */
  remove?(context: Context, record: RecordOf<Kind>): Promise<void> | void;
}

/** Loaded on first use, so that the engine starts quickly and stays small. */
export type RunKinds = Record<string, () => Promise<{ default: unknown }>>;
