// A user's memory and disk quotas on a server. Each sandbox is held to its own limits, so those are what is shared out.

import type { Resources } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { formatCount } from "../../base/format.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { Quotas, RemoteRules } from "../engine.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { SandboxPool } from "../sandboxes/pool.ts";
import type { SandboxRecord, Store } from "../store/store.ts";

type Unit = "memoryMB" | "diskGB";
type Sizes = Pick<Resources, Unit>;
/** A sandbox that is in use or about to start, with the limits that it was let in with. */
type Claim = Sizes & { id: string };

/** For a sandbox that names none. A prompt's check needs room for more of the same size beside it. */
const usualLimits = ({ memoryMB, diskGB }: Quotas): Sizes => ({
  ...(memoryMB && { memoryMB: Math.min(2048, Math.floor(memoryMB / 4)) }),
  ...(diskGB && { diskGB: Math.min(2, diskGB / 4) }),
});

/** How many sandboxes of the usual size can run at once. */
export function usualCapacity({ quotas, maxSandboxes }: RemoteRules): number {
  const usual = usualLimits(quotas);
  const fit = (unit: Unit): number => Math.floor((quotas[unit] ?? maxSandboxes) / (usual[unit] ?? 1));
  return Math.min(maxSandboxes, fit("memoryMB"), fit("diskGB"));
}

export class QuotaPool extends SandboxPool {
  private readonly claims = new Set<Claim>();
  private readonly quotas: Quotas;

  constructor(
    home: string,
    private readonly records: Store,
    rules: RemoteRules,
  ) {
    super(home, records, rules);
    this.quotas = rules.quotas;
  }

  override async use<T>(record: SandboxRecord, caller: CallerEnv, work: (guest: Guest) => Promise<T>): Promise<T> {
    using _claim = await this.claim(record);
    return await super.use(record, caller, work);
  }

  override async inspect<T>(
    record: SandboxRecord,
    caller: CallerEnv,
    look: (guest: Guest) => Promise<T>,
    stopCause?: string,
  ): Promise<T> {
    using _claim = await this.claim(record);
    return await super.inspect(record, caller, look, stopCause);
  }

  override async changeLimits(
    record: SandboxRecord,
    limits: Resources,
    fields?: Partial<SandboxRecord>,
  ): Promise<void> {
    using _claim = await this.claim(record, limits);
    await super.changeLimits(record, limits, fields);
  }

  /** Makes room for a sandbox to run, or throws. Nothing is awaited between the last look and the claim. */
  private async claim({ id }: SandboxRecord, wanted: Resources = {}): Promise<Disposable | undefined> {
    const { memoryMB: quotaMB = Number.POSITIVE_INFINITY } = this.quotas;
    const tried = new Set([id]);
    for (;;) {
      const stored = this.records.sandboxes.get(id);
      if (!stored) return undefined;
      const present = this.limitsOf(stored);
      const claim: Claim = { id, ...present, ...wanted };
      // One that has its files already can always be started, so that a lowered quota locks no work away.
      if (!stored.usedAt || (claim.diskGB ?? 0) > (present.diskGB ?? 0)) this.checkDisk(claim);
      const { memoryMB = 0 } = claim;
      const takenMB = this.takenByOthers(id, "memoryMB", this.runningRecords());
      if (takenMB + memoryMB <= quotaMB) return this.hold(stored, claim);
      const busy = new Set([...this.claims].map((one) => one.id));
      const idle = this.runningIds.find((other) => !busy.has(other) && !tried.has(other));
      if (!idle || memoryMB > quotaMB) throw outOfMemory(memoryMB, takenMB, quotaMB);
      tried.add(idle);
      await this.stopIfIdle(idle);
    }
  }

  private hold(stored: SandboxRecord, claim: Claim): Disposable {
    const { id, template } = stored;
    const resources = this.limitsOf(stored);
    if (!Bun.deepEquals(resources, template.resources))
      this.records.sandboxes.update(id, { template: { ...template, resources } });
    this.claims.add(claim);
    return { [Symbol.dispose]: () => void this.claims.delete(claim) };
  }

  private limitsOf({ template }: SandboxRecord): Resources {
    return { ...usualLimits(this.quotas), ...template.resources };
  }

  private runningRecords(): SandboxRecord[] {
    return this.runningIds.flatMap((id) => this.records.sandboxes.get(id) ?? []);
  }

  private takenByOthers(id: string, unit: Unit, holders: SandboxRecord[]): number {
    const sizes = new Map<string, number>();
    for (const holder of [...holders.map((record) => ({ id: record.id, ...this.limitsOf(record) })), ...this.claims])
      if (holder.id !== id) sizes.set(holder.id, Math.max(sizes.get(holder.id) ?? 0, holder[unit] ?? 0));
    return [...sizes.values()].reduce((sum, size) => sum + size, 0);
  }

  private checkDisk({ id, diskGB = 0 }: Claim): void {
    const quotaGB = this.quotas.diskGB;
    if (!quotaGB) return;
    const withFiles = this.records.sandboxes.all().filter(({ usedAt }) => usedAt);
    const takenGB = Number(this.takenByOthers(id, "diskGB", withFiles).toFixed(6));
    if (Number((takenGB + diskGB).toFixed(6)) <= quotaGB) return;
    throw new TangleError("FORBIDDEN", `Your disk quota on this server has no room for ${diskGB} GB`, {
      cause: `it is ${quotaGB} GB, and the limits of your other sandboxes, stopped ones too, come to ${takenGB} GB`,
      nextStep: "Delete one, or ask for less with --disk.",
      fix: "tangle sandbox list",
    });
  }
}

function outOfMemory(wantedMB: number, takenMB: number, quotaMB: number): TangleError {
  const what = `Your memory quota on this server has no room for ${formatCount(wantedMB)} MB`;
  const cause = `it is ${formatCount(quotaMB)} MB`;
  if (wantedMB > quotaMB) return new TangleError("FORBIDDEN", what, { cause, nextStep: "Ask for less with --memory." });
  return new TangleError("CONCURRENT_LIMIT", what, {
    cause: `${cause}, and your sandboxes that are at work have ${formatCount(takenMB)} MB`,
    nextStep: "Wait for one to finish, or ask for less with --memory.",
  });
}
