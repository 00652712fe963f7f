// What a kind of run supplies, and what it is given.
import type * as v from "valibot";
import type { Changes } from "../api/changes.ts";
import type {
  CommonEvent,
  LogEntry,
  LoggedEvent,
  ResumeRunInput,
  RunResult,
  StartRun,
  StartRunInput,
} from "../api/run.ts";
import type { TangleError } from "../base/errors.ts";
import type { Progress } from "../drivers/driver.ts";
import type { Context, Engine } from "../engine/engine.ts";
import type { RunRecord } from "../engine/store/runs.ts";
import type { SandboxRecord } from "../engine/store/store.ts";
import type { SandboxTemplate } from "../engine/store/templates.ts";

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

export interface NewResult extends Omit<RunResult, "changesId" | "diff" | "applied"> {
  changes?: Changes;
}

/** Runs that a run starts stop when it does, and are deleted with it. Each call resolves when that run has stopped. */
export interface ChildRuns {
  /** `template` takes the place of `sandbox`, so that several runs can start from one copy of a source. */
  start(request: StartRunInput, template?: SandboxTemplate): Promise<RunRecord>;
  resume(id: string, request?: ResumeRunInput): Promise<RunRecord>;
  remove(id: string): Promise<void>;
}

/** A run while its kind drives it. */
export interface ActiveRun<Kind extends Shapes> {
  readonly record: RecordOf<Kind>;
  /** Its signal aborts when the run is cancelled, loses its client, or the engine stops. */
  readonly context: Context;
  /** What it was resumed with. Like `secrets`, it is not stored. */
  readonly input: Kind["input"];
  readonly secrets: Record<string, string> | undefined;
  readonly progress: Progress;
  readonly children: ChildRuns;
  /** Its signal aborted because it was cancelled, and not because its client or its engine went away. */
  readonly isCancelled: () => boolean;
  /** Does what `runs cancel` would. */
  readonly cancel: (cause: string) => void;
  /** Takes input that comes while it is running. False means "start me again with it when I have stopped". */
  onInput?(input: Kind["input"]): boolean;
  log(event: Kind["event"] | CommonEvent): void;
  warn(message: string): void;
  /** All that it has logged, in this and earlier attempts. */
  history(): Iterable<LogEntry<Kind["event"]>>;
  save(state: Kind["state"]): void;
  /** Adds a result, or replaces the one of that name. */
  setResult(result: NewResult): void;
  /** What its sandboxes start from. The first call installs the dependencies. */
  template(): Promise<SandboxTemplate>;
  /** Call it once no more sandboxes will be made. The template keeps the source's files on disk while the run is listed. */
  releaseTemplate(): void;
  /** Makes and starts a sandbox that is deleted with the run. */
  createSandbox(fields?: Partial<SandboxRecord>): Promise<SandboxRecord>;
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
