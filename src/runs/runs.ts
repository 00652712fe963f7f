// The life of every run: starting, resuming, cancelling and deleting it, and who holds it meanwhile.

import * as v from "valibot";
import { type Launch, type LogEntry, ResumeRun, StartRun } from "../api/run.ts";
import { TangleError } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import type { CallerEnv } from "../base/local-engine.ts";
import { logger } from "../base/log.ts";
import { oneAtATime } from "../base/one-at-a-time.ts";
import { validateWhole } from "../base/validate.ts";
import { type Progress, SILENT } from "../drivers/driver.ts";
import type { Context, Engine } from "../engine/engine.ts";
import type { EventLog } from "../engine/event-log.ts";
import { planTemplate, sandboxFieldsOf } from "../engine/sandboxes/create.ts";
import type { RunRecord } from "../engine/store/runs.ts";
import { ActiveRun, type ChildRuns, type Ending, type RunKind, type RunKinds, type Shapes } from "./kind.ts";
import { notify } from "./notify.ts";
import { describeRun, findRun, logOf, removeRunData, runWithKey } from "./records.ts";

const MAX_TASK_LENGTH = 200;
/** The variables that decide whose account pays. */
const KEY_VARIABLE = /_(KEY|TOKEN|BASE_URL|ROUTER_URL)$/;
const NOT_WAITING = { waitingFor: undefined, resumesItself: undefined };

/** A run, and what it takes to follow it. */
export interface Attachment {
  record: RunRecord;
  log: EventLog<LogEntry>;
  /** Where in the log this attempt began. */
  offset: number;
  stopped: Promise<RunRecord>;
}

/** A run that this engine is driving. Only one engine opens a home, so the lease need not be stored. */
type Lease = Attachment & { run: ActiveRun<Shapes> };

/** Only a run that starts another can give it a template. */
type NewRun = StartRun & Pick<RunRecord, "template">;

type Client = Omit<Context, keyof Engine | "signal">;

const keyNamesIn = (caller: CallerEnv): string[] =>
  Object.keys(caller).filter((name) => caller[name] && KEY_VARIABLE.test(name));

const outlivesClient = ({ detached, key }: RunRecord): boolean => detached || Boolean(key);

export class Runs {
  /** False when the user stops the engine, and so its work, on purpose. */
  resumeAfterRestart = true;
  private readonly leases = new Map<string, Lease>();
  private readonly waitingForKeys = new Map<string, RunRecord>();

  constructor(
    private readonly engine: Engine,
    private readonly kinds: RunKinds,
  ) {}

  /** Takes over what the last engine left. Nothing else may use the store until it resolves. */
  async recover(): Promise<void> {
    const { store } = this.engine;
    const { runs } = store;
    if (store.hasFirstFormatTables()) (await import("./upgrade/index.ts")).upgradeRuns(this.engine);
    for (const record of runs.where("status", "running")) runs.put({ ...record, ...this.afterEngineStops(record) });
    for (const record of runs.where("status", "waiting")) {
      if (record.resumesItself) this.waitingForKeys.set(record.id, record);
    }
  }

  async kindOf(name: string): Promise<RunKind> {
    if (Object.hasOwn(this.kinds, name)) return (await this.kinds[name]?.())?.default as RunKind;
    const cause = `kind: must be one of ${Object.keys(this.kinds).join(", ")}`;
    throw new TangleError("VALIDATION_ERROR", "The request is not valid", { cause });
  }

  isRunning(id: string): boolean {
    return this.leases.has(id);
  }

  /** Corrects a record that still says `running` because a full disk kept its ending from being saved. */
  current(record: RunRecord): RunRecord {
    return record.status === "running" && !this.isRunning(record.id) ? { ...record, status: "interrupted" } : record;
  }

  find(wanted: string): RunRecord {
    return this.current(findRun(this.engine.store, wanted));
  }

  /** Resolves once the source is copied and the run is going. If that fails, there is no run. */
  async start(context: Context, request: NewRun, progress: Progress): Promise<Attachment> {
    const kind = await this.kindOf(request.kind);
    // A list of every problem in a large spec could be far larger than the spec.
    const spec = validateWhole(kind.spec, request.spec, "VALIDATION_ERROR", "The run's spec is not valid", {
      abortEarly: true,
    });
    const { key } = request;
    if (!key) return this.create(context, kind, { ...request, spec }, progress);
    // A keyed run does not depend on its client, even while its source is being copied.
    const clientless = { ...context, signal: context.run ? context.signal : context.work.signal };
    return oneAtATime(`run ${key} in ${context.home}`, async () => {
      const earlier = runWithKey(context.store, key);
      if (!earlier) return this.create(clientless, kind, { ...request, spec }, progress);
      if (earlier.kind !== request.kind || !(kind.rejoin || Bun.deepEquals(earlier.spec, spec))) {
        throw new TangleError("CONFLICT", `That key belongs to ${earlier.id}, which is other work`);
      }
      const input = await kind.rejoin?.(earlier, spec, progress);
      return this.leases.get(earlier.id) ?? this.joinOrLaunch(clientless, kind, earlier.id, { ...request, input });
    });
  }

  private async create(context: Context, kind: RunKind, request: NewRun, progress: Progress): Promise<Attachment> {
    const { sandbox, name, key, project = context.run?.project, spec } = request;
    const { input, ...prepared } = await kind.prepare(context, request, progress);
    const source = "template" in prepared ? undefined : sandbox;
    const template = request.template ?? (source && (await planTemplate(context, source, progress)));
    context.signal.throwIfAborted();
    const record: RunRecord = {
      id: newId(kind.idPrefix ?? "run"),
      kind: request.kind,
      parentId: context.run?.id,
      ...{ name, key, project, spec, template },
      sandboxFields: sandbox && template && sandboxFieldsOf(sandbox, template),
      ...prepared,
      task: prepared.task.trim().slice(0, MAX_TASK_LENGTH).replace(/\s+/g, " ").toWellFormed(),
      status: "running",
      detached: false,
      keyNames: [],
      secretNames: [],
      createdAt: new Date().toISOString(),
    };
    return this.launch(context, kind, record, { ...request, input });
  }

  /** Sets a run going again, gives it input, or joins it. One that has nothing left to do is only replayed. */
  async resume(context: Context, wanted: string, request: ResumeRun): Promise<Attachment> {
    const { id, kind: name } = this.find(wanted);
    const kind = await this.kindOf(name);
    const schema = v.optional(kind.input ?? v.never(`is not taken by a run of the kind ${name}`));
    const input = validateWhole(schema, request.input, "VALIDATION_ERROR", "The run's input is not valid");
    return this.joinOrLaunch(context, kind, id, { ...request, input });
  }

  private joinOrLaunch(context: Context, kind: RunKind, id: string, request: ResumeRun): Promise<Attachment> {
    const { input } = request;
    return oneAtATime(`resume ${id}`, async () => {
      const lease = this.leases.get(id);
      if (lease && !lease.run.stoppedAs) {
        const { run } = lease;
        const mayBeJoined = input === undefined ? outlivesClient(run.record) : run.onInput;
        if (!mayBeJoined) throw alreadyRunning(id);
        if (input === undefined || run.onInput?.(input)) return lease;
      }
      await lease?.stopped;
      const record = this.find(id);
      const hasWork = await (kind.canResume?.(context, record, input) ?? record.status !== "completed");
      return hasWork ? this.launch(context, kind, record, request) : this.attach(record);
    });
  }

  /** Resumes each run that an earlier engine was driving, if this client has all its keys. */
  async resumeWaiting(clientOf: () => Client): Promise<void> {
    if (this.waitingForKeys.size === 0) return;
    const context = { ...this.engine, ...clientOf(), signal: this.engine.work.signal };
    for (const { id, keyNames, secretNames } of this.waitingForKeys.values()) {
      // A server's runs use the server's keys, whichever it has now.
      const hasKeys = context.remote || keyNames.every((name) => context.caller[name]);
      if (!hasKeys || secretNames.length > 0) continue;
      this.waitingForKeys.delete(id);
      await this.engine.work.track(this.resume(context, id, { detach: true, follow: false })).catch(logger.error);
    }
  }

  attach(record: RunRecord): Attachment {
    const lease = this.leases.get(record.id);
    return lease ?? { record, log: logOf(this.engine.home, record.id), offset: 0, stopped: Promise.resolve(record) };
  }

  private launch(client: Context, kind: RunKind, stored: RunRecord, request: Launch & { input?: unknown }): Attachment {
    const { store, home, work } = this.engine;
    const { id } = stored;
    client.signal.throwIfAborted();
    const record = store.runs.put({
      ...stored,
      ...{ ...NOT_WAITING, status: "running", error: undefined, endedAt: undefined },
      detached: request.detach,
      keyNames: keyNamesIn(client.caller),
      secretNames: Object.keys(request.secrets ?? {}),
    });
    this.waitingForKeys.delete(id);
    const log = logOf(home, id).open("a");
    const offset = log.end;
    const run = new ActiveRun<Shapes>(client, record, log, request.input, request.secrets, this.childrenOf);

    const onClientGone = (): void => {
      const goesOn = !record.parentId && outlivesClient(record);
      const { cause = "its client went away" } = TangleError.from(client.signal.reason).advice;
      if (!goesOn && !work.signal.aborted) run.cancel(cause, "interrupted");
    };
    client.signal.addEventListener("abort", onClientGone);
    const driven = Promise.resolve().then(async () => {
      run.log({ event: "run.status", data: { status: "running" } });
      return kind.drive(run);
    });
    const stopped = driven
      .catch((thrown): Ending => ({ error: TangleError.from(run.context.signal.reason ?? thrown) }))
      .then((ending) => this.end(run, ending))
      .finally(() => client.signal.removeEventListener("abort", onClientGone));
    this.leases.set(id, { run, record, log, offset, stopped: work.track(stopped) });
    return this.attach(record);
  }

  private end(run: ActiveRun<Shapes>, { error, waitingFor }: Ending): RunRecord {
    const { record, stoppedAs } = run;
    let ending: Pick<RunRecord, "status" | "waitingFor" | "error"> = { status: "completed" };
    if (error || waitingFor) {
      ending = { status: stoppedAs ?? (waitingFor ? "waiting" : "failed"), waitingFor, error: error?.toWire() };
      if (!stoppedAs && this.engine.work.signal.aborted) ending = { ...ending, ...this.afterEngineStops(record) };
    }
    const fields = { ...ending, endedAt: new Date().toISOString() };
    try {
      this.engine.store.runs.update(record.id, fields);
      const data = { status: ending.status, waitingFor: ending.waitingFor, error: ending.error };
      run.log({ event: "run.status", data });
    } catch (thrown) {
      // The disk may be full. Whoever is following the run still learns how it ended.
      logger.error(thrown);
    }
    this.leases.delete(record.id);
    run.events.close();
    const { store, work, remote } = this.engine;
    if (!record.parentId && !remote && !work.signal.aborted) {
      const ended = async (): Promise<void> => notify(run.context, describeRun(store, { ...record, ...fields }));
      work.track(ended().catch(logger.error));
    }
    return { ...record, ...fields };
  }

  private afterEngineStops({ detached, parentId, keyNames, secretNames }: RunRecord): Partial<RunRecord> {
    if (!detached || parentId || !this.resumeAfterRestart) return { status: "interrupted" };
    const forKeys = `a command from a shell that has ${keyNames.join(", ") || "its keys"}`;
    const waitingFor = secretNames.length > 0 ? "`tangle runs resume`, to give it its secrets" : forKeys;
    return { status: "waiting", waitingFor, resumesItself: true };
  }

  /** Resolves once it has stopped. One that was waiting or interrupted no longer asks for the user. */
  async cancel(wanted: string, cause = "you stopped it"): Promise<RunRecord> {
    const record = this.find(wanted);
    this.leases.get(record.id)?.run.cancel(cause);
    this.waitingForKeys.delete(record.id);
    if (!["waiting", "interrupted"].includes(record.status)) return this.attach(record).stopped;
    const error = new TangleError("CANCELLED", "The run was cancelled", { cause }).toWire();
    return this.engine.store.runs.put({ ...record, ...NOT_WAITING, status: "cancelled", error });
  }

  detach(wanted: string): RunRecord {
    const { record } = this.attach(this.find(wanted));
    record.detached = true;
    this.engine.store.runs.update(record.id, { detached: true });
    return record;
  }

  /** Deletes it with the runs that it started, cancelling it first. Its usage stays. */
  async remove(context: Context, wanted: string): Promise<RunRecord> {
    const { id } = this.find(wanted);
    return oneAtATime(`resume ${id}`, async () => {
      await this.cancel(id, "it was deleted");
      const record = this.find(id);
      for (const child of context.store.runs.where("parentId", id)) await this.remove(context, child.id);
      await (await this.kindOf(record.kind)).remove?.(context, record);
      await removeRunData(context, id);
      return record;
    });
  }

  private readonly childrenOf = (context: Context): ChildRuns => ({
    start: async (request, template) =>
      (await this.start(context, { ...v.parse(StartRun, request), template }, SILENT)).stopped,
    resume: async (id, request = {}) => (await this.resume(context, id, v.parse(ResumeRun, request))).stopped,
    remove: async (id) => void (await this.remove(context, id)),
  });
}

const alreadyRunning = (id: string): TangleError =>
  new TangleError("IN_PROGRESS", `Run ${id} is going on already`, {
    nextStep: "Wait for it to end, or cancel it.",
    fix: `tangle runs logs ${id} --follow`,
  });
