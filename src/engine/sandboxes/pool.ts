import type { Resources } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { type CallerEnv, ENGINE_IDLE_MS } from "../../base/local-engine.ts";
import { logger } from "../../base/log.ts";
import { DEFAULTS, LIMITS } from "../../base/names.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { tryRead } from "../../base/try-read.ts";
import type { SandboxSpec } from "../../drivers/driver.ts";
import { driverFor } from "../../drivers/registry.ts";
import type { Breach, Limits } from "../../limits/watch.ts";
import { childOf, foldersUpFrom } from "../../workspace/tree/paths.ts";
import { readSecrets } from "../secrets/granted.ts";
import { refuseIfHalfReverted } from "../snapshots/records.ts";
import { sandboxFolder } from "../store/record-copy.ts";
import type { LeaseRecord, SandboxRecord, Store } from "../store/store.ts";
import { layersOf, type SandboxTemplate } from "../store/templates.ts";
import { hasFilesElsewhere, otherOwner, prepareSandboxFolder, refuseOtherOwner } from "./folder.ts";
import { activeLease, withoutGpu } from "./gpu.ts";
import { Guest } from "./guest.ts";
import { breachError } from "./limits.ts";
import { isListed } from "./records.ts";

/** What a server's operator has set for its users' sandboxes. */
export interface ServerLimits {
  /** The Tangle home that holds every user's. */
  serverHome: string;
  /** The only hosts that may be reached at an address that is not public. */
  privateHosts: string[];
  maxSandboxes: number;
}

const MAX_REFUSED_HOSTS = 100;

interface Running {
  guest: Guest;
  users: number;
  startedAt: number;
  /** Its time until then is stored, in the record `stretchId`. */
  countedAt: number;
  stretchId?: string;
  countTimer: Timer;
  expiresAt: number;
  idleTimer?: Timer;
  lifetimeTimer: Timer;
  lease?: LeaseRecord;
  leaseTimer?: Timer;
}

const stoppedBecause = (cause: string): TangleError =>
  new TangleError("INVALID_STATE", "The sandbox was stopped while this ran", {
    cause,
    nextStep: "Its files are kept, and it starts again on its next use.",
  });

/** One change of state at a time for each sandbox: an overlay must be unmounted before it is mounted again. */
const exclusively = <T>(id: string, step: () => Promise<T>): Promise<T> => oneAtATime(`sandbox ${id}`, step);

/** Starts, stops and removes sandboxes. Whether one runs is known only here: none outlives the engine. */
export class SandboxPool {
  private readonly running = new Map<string, Running>();
  private readonly stopping = new Set<string>();
  private readonly starting = new Map<string, AbortController>();

  constructor(
    private readonly home: string,
    private readonly store: Store,
    private readonly remote?: ServerLimits,
  ) {}

  get runningIds(): string[] {
    return [...this.running.keys()];
  }

  get runningCount(): number {
    return this.running.size;
  }

  /** When its lifetime ends, for a sandbox that is running. */
  expiry(id: string): number | undefined {
    return this.running.get(id)?.expiresAt;
  }

  isStopped(id: string): boolean {
    return !this.running.has(id) && !this.starting.has(id) && !this.stopping.has(id);
  }

  /** How long it has run in all. */
  runtimeMs(id: string): number {
    const running = this.running.get(id);
    return (this.store.sandboxes.get(id)?.ranMs ?? 0) + (running ? Date.now() - running.countedAt : 0);
  }

  folderOf(id: string): string {
    return sandboxFolder(this.home, id);
  }

  /** Runs `work` in the sandbox, starting it first if it is stopped. */
  async use<T>(record: SandboxRecord, caller: CallerEnv, work: (guest: Guest) => Promise<T>): Promise<T> {
    const running = await exclusively(record.id, async () => {
      if (!this.running.has(record.id)) refuseIfHalfReverted(this.store, record.id);
      const found = this.running.get(record.id) ?? (await this.start(record, caller));
      found.users++;
      clearTimeout(found.idleTimer);
      return found;
    });
    running.guest.gateway.caller = caller;
    try {
      return await work(running.guest);
    } finally {
      if (--running.users === 0) {
        const idleMs =
          (running.lease?.idleTimeoutSeconds ?? record.idleTimeoutSeconds ?? DEFAULTS.idleTimeoutSeconds) * 1000;
        const waitMs = Math.max(0, Math.min(idleMs, running.expiresAt - Date.now()));
        running.idleTimer = setTimeout(() => this.stopIfIdle(record.id, running), waitMs);
      }
    }
  }

  /**
   * Starts a stopped sandbox for `look` alone, and stops it again. That counts as no use, and other users wait.
   * One that is running is refused, unless there is a `stopCause`.
   */
  inspect<T>(
    record: SandboxRecord,
    caller: CallerEnv,
    look: (guest: Guest) => Promise<T>,
    stopCause?: string,
  ): Promise<T> {
    const { id, name } = record;
    return exclusively(id, async () => {
      if (stopCause) await this.stopAndSave(id, stopCause);
      if (this.running.has(id)) throw new TangleError("IN_PROGRESS", `Sandbox ${name} is running`);
      const { usedAt, ranMs } = this.store.sandboxes.get(id) ?? record;
      try {
        const running = await this.start(record, caller);
        running.users++;
        return await look(running.guest);
      } finally {
        await this.stopAndSave(id, "it was only looked at");
        this.store.sandboxes.update(id, { usedAt, ranMs });
      }
    });
  }

  /** Runs `work` in a new sandbox that nobody else sees, and removes it afterwards. */
  async useTemporary<T>(template: SandboxTemplate, caller: CallerEnv, work: (guest: Guest) => Promise<T>): Promise<T> {
    const id = newId("tmp");
    const createdAt = new Date().toISOString();
    const record = this.store.sandboxes.put({ id, name: id, createdAt, template, temporary: true });
    try {
      return await this.use(record, caller, work);
    } finally {
      await this.remove(record, caller);
    }
  }

  stop(id: string, cause: string): Promise<void> {
    this.abandonStart(id, stoppedBecause(cause));
    return exclusively(id, () => this.stopAndSave(id, cause));
  }

  /** Throws unless a stopped sandbox's files are safe, first fetching any that are still on a machine elsewhere. */
  fetchFiles(record: SandboxRecord, caller: CallerEnv): Promise<void> {
    return exclusively(record.id, async () => {
      if (this.running.has(record.id)) return;
      refuseOtherOwner(this.home, record);
      await driverFor(record.template.runtime).fetchFiles?.(this.specOf(record), caller);
    });
  }

  /** Lets a sandbox whose newest files were lost start again from older ones. */
  acceptLoss(record: SandboxRecord): Promise<void> {
    return exclusively(record.id, async () => driverFor(record.template.runtime).acceptLoss?.(this.specOf(record)));
  }

  /** New limits apply from its next start, so one that is running is stopped. */
  changeLimits(
    { id, name, template }: SandboxRecord,
    limits: Resources,
    fields?: Partial<SandboxRecord>,
  ): Promise<void> {
    const changed = { ...template, resources: { ...template.resources, ...limits } };
    driverFor(template.runtime).accept(changed);
    return exclusively(id, async () => {
      if (this.running.get(id)?.users) {
        throw new TangleError("IN_PROGRESS", `Sandbox ${name} is at work, and new limits need a restart`, {
          nextStep: "Wait for the work to finish, or stop it.",
          fix: `tangle sandbox stop ${id}`,
        });
      }
      await this.stopAndSave(id, "its limits were changed");
      this.store.sandboxes.update(id, {
        ...fields,
        template: changed,
        ...(limits.diskGB && { overflowBytes: undefined }),
      });
    });
  }

  /** Fails a start that is still waiting for a machine. */
  abandonStart(id: string, reason: TangleError): void {
    this.starting.get(id)?.abort(reason);
  }

  /** Stops it unless it is at work, or has been restarted since `only` was read. Says whether it did. */
  stopIfIdle(id: string, only?: Running): Promise<boolean> {
    return exclusively(id, async () => {
      const running = this.running.get(id);
      if (!running || running.users > 0 || (only && only !== running)) return false;
      const record = this.store.sandboxes.get(id);
      if (record && only?.lease?.idleTimeoutSeconds) this.store.sandboxes.update(id, withoutGpu(record));
      await this.stopAndSave(id, "it was idle");
      return true;
    });
  }

  async stopAll(cause: string): Promise<void> {
    const ids = [...this.runningIds, ...this.starting.keys(), ...this.stopping];
    await Promise.allSettled(ids.map((id) => this.stop(id, cause)));
  }

  remove(record: SandboxRecord, caller: CallerEnv): Promise<void> {
    const { id } = record;
    this.abandonStart(id, stoppedBecause("it was deleted"));
    return exclusively(id, async () => {
      await this.stopGuest(id, "it was deleted");
      if (!otherOwner(this.home, record)) await this.release(record, caller);
      const { sandboxes, sessions, executions, changes } = this.store;
      this.store.transaction(() => {
        sandboxes.delete(id);
        this.store.budgets.deleteWhere("ownerId", id);
        for (const table of [sessions, executions]) table.deleteWhere("sandboxId", id);
        for (const saved of changes.where("sandboxId", id))
          if (!saved.runId && !saved.fleetId) changes.delete(saved.id);
        this.store.folders.record(this.folderOf(id));
      });
      await this.store.folders.remove(this.folderOf(id));
    });
  }

  /**
   * Frees its container or pod. That deletes its files before its record, so the record is first marked temporary:
   * after a kill in between, the next engine finishes the removal.
   */
  private async release(record: SandboxRecord, caller: CallerEnv): Promise<void> {
    const { id, temporary, template } = record;
    if (hasFilesElsewhere(this.home, record)) this.store.sandboxes.update(id, { temporary: true });
    try {
      await driverFor(template.runtime).remove?.(this.specOf(record), caller);
    } catch (thrown) {
      this.store.sandboxes.update(id, { temporary });
      throw thrown;
    }
  }

  private specOf({ id, template }: SandboxRecord): SandboxSpec {
    const { environment, resources, machine, snapshot } = template;
    const { remote } = this;
    const { sourcePath, workdir } = snapshot;
    const places = { home: remote?.serverHome ?? this.home, dir: this.folderOf(id), sourcePath, workdir };
    const network = remote ? { ...template.network, privateHosts: remote.privateHosts } : template.network;
    return { id, ...places, layers: layersOf(template), environment, resources, network, machine };
  }

  /** Takes one of the user's slots on a server. If none is free, it stops the oldest idle sandbox. */
  private async takeSlot(id: string, start: AbortController): Promise<void> {
    const slots = this.remote?.maxSandboxes ?? Number.POSITIVE_INFINITY;
    while (this.running.size + this.starting.size >= slots) {
      const [idle] = [...this.running].find(([, { users }]) => users === 0) ?? [];
      if (!idle) {
        throw new TangleError("CONCURRENT_LIMIT", "Too many of your sandboxes are at work", {
          cause: `this server runs ${slots} at once for each user`,
          nextStep: "Wait for one to finish, or run fewer at once.",
        });
      }
      await this.stopIfIdle(idle);
    }
    this.starting.set(id, start);
  }

  /** A batch's sandbox keeps running while its check waits for another, which would deadlock a full cluster. */
  private stopIdleBatchSandboxes(): void {
    for (const [id, running] of this.running) {
      if (running.users === 0 && this.store.sandboxes.get(id)?.hidden) this.stopIfIdle(id, running);
    }
  }

  private async start(record: SandboxRecord, caller: CallerEnv): Promise<Running> {
    const { id, template, lifetimeSeconds } = record;
    const found = this.store.sandboxes.get(id);
    if (!found) throw new TangleError("NOT_FOUND", `Sandbox ${record.name} has been deleted`);
    const lease = activeLease(found);
    const stored = found.gpuLeases && !lease ? this.store.sandboxes.put({ ...found, ...withoutGpu(found) }) : found;
    const secrets = await readSecrets({ home: this.home, caller, remote: this.remote }, template.secrets);
    prepareSandboxFolder(this.home, stored);
    this.store.sandboxes.update(id, { usedAt: Date.now() });
    const driver = driverFor(template.runtime);
    const start = new AbortController();
    const spec = {
      ...this.specOf(stored),
      pythonEnvironment: foldersUpFrom(template.snapshot.workdir ?? "")
        .map((folder) => childOf(folder, ".venv"))
        .find((path) => template.dependencies.excluded.includes(path)),
      leastDiskGB: stored.limits?.diskGB,
      signal: start.signal,
      makeRoom: () => this.stopIdleBatchSandboxes(),
    };
    await this.takeSlot(id, start);
    let guest: Guest;
    try {
      guest = await Guest.start(driver, spec, { env: template.env, secrets }, caller, (breach, limits) =>
        this.noteBreach(record, breach, limits),
      );
    } finally {
      this.starting.delete(id);
    }
    const lifetimeMs = (lifetimeSeconds ?? DEFAULTS.lifetimeSeconds) * 1000;
    // A lifetime that the user set is a limit. The default one only tidies up, so it waits for work to finish.
    const expire = (): Promise<unknown> =>
      lifetimeSeconds ? this.stop(id, `its --lifetime of ${lifetimeSeconds} s ended`) : this.stopIfIdle(id);
    const [startedAt, lifetimeTimer] = [Date.now(), setTimeout(expire, lifetimeMs)];
    const endLease = (): Promise<void> => this.stop(id, "its GPU's lease ended");
    const leaseTimer = lease?.endsAt
      ? setTimeout(endLease, Math.min(lease.endsAt - startedAt + 1, LIMITS.timeoutMs))
      : undefined;
    // So that a killed engine forgets little of its running time.
    const countTimer = setInterval(() => tryRead(() => this.countTime(id, running)), ENGINE_IDLE_MS).unref();
    const times = { startedAt, countedAt: startedAt, expiresAt: startedAt + lifetimeMs };
    const running: Running = { guest, users: 0, ...times, lifetimeTimer, leaseTimer, countTimer, lease };
    guest.gateway.onRefused = (host) => this.noteRefusal(id, host);
    this.running.set(id, running);
    this.store.sandboxes.update(id, { warnings: guest.warnings, limits: guest.limits });
    const stopIfCurrent = async () =>
      this.running.get(id) === running && this.stopAndSave(id, "its guest process ended");
    guest.closed.then(() => exclusively(id, stopIfCurrent));
    return running;
  }

  private noteRefusal(id: string, host: string): void {
    const known = this.store.sandboxes.get(id)?.refusedHosts ?? [];
    if (known.length < MAX_REFUSED_HOSTS && !known.includes(host))
      tryRead(() => this.store.sandboxes.update(id, { refusedHosts: [...known, host] }));
  }

  private noteBreach(record: SandboxRecord, breach: Breach, limits: Limits): TangleError {
    const { id } = record;
    const isKept = isListed(record);
    const error = breachError(breach, limits, isKept ? id : undefined);
    // Queued now, so that the next use finds it stopped. A pod that is about to be deleted is not worth copying home.
    exclusively(id, () => (isKept ? this.stopAndSave(id, error.message) : this.stopGuest(id, error.message))).catch(
      logger.error,
    );
    try {
      // A process in the background has no command to fail, so `sandbox get` tells too.
      const warnings = [...(this.store.sandboxes.get(id)?.warnings ?? []), `${error.summary}.`];
      const overflow = breach.resource === "disk" && { overflowBytes: breach.usedBytes };
      this.store.sandboxes.update(id, { warnings, ...overflow });
    } catch (thrown) {
      // The disk may be full.
      logger.error(thrown);
    }
    return error;
  }

  /** Stops it and fetches any files that are on another machine. Its next use reports a failure to fetch them. */
  private async stopAndSave(id: string, cause: string): Promise<void> {
    const [record, caller] = [this.store.sandboxes.get(id), this.running.get(id)?.guest.gateway.caller];
    if (!record || !caller) return this.stopGuest(id, cause);
    this.stopping.add(id);
    try {
      const { snapshot, dependencies } = record.template;
      await this.stopGuest(id, cause, (guest) => guest.saveWorktrees([...snapshot.excluded, ...dependencies.excluded]));
      await driverFor(record.template.runtime).fetchFiles?.(this.specOf(record), caller).catch(logger.error);
    } finally {
      this.stopping.delete(id);
    }
  }

  private countTime(id: string, running: Running): void {
    const { sandboxes, usage } = this.store;
    sandboxes.update(id, { ranMs: this.runtimeMs(id), usedAt: Date.now() });
    running.countedAt = Date.now();
    const { resources } = sandboxes.get(id)?.template ?? {};
    running.stretchId = usage.noteCompute({ ms: running.countedAt - running.startedAt, resources }, running.stretchId);
  }

  private async stopGuest(id: string, cause: string, beforeStop?: (guest: Guest) => Promise<void>): Promise<void> {
    const running = this.running.get(id);
    if (!running) return;
    this.countTime(id, running);
    this.running.delete(id);
    clearInterval(running.countTimer);
    clearTimeout(running.idleTimer);
    clearTimeout(running.lifetimeTimer);
    clearTimeout(running.leaseTimer);
    await beforeStop?.(running.guest);
    await running.guest.stop(stoppedBecause(cause));
  }
}
