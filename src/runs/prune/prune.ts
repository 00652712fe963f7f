import type { Keeping, PruneItem, PruneReport, PruneRequest } from "../../api/prune.ts";
import { TangleError } from "../../base/errors.ts";
import type { Progress } from "../../drivers/driver.ts";
import type { Context } from "../../engine/engine.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import type { Runs } from "../runs.ts";
import { type Candidate, listCandidates } from "./candidates.ts";
import { DiskMeter } from "./disk-meter.ts";
import { pruneSharedFiles } from "./shared-files.ts";

function whyInUse({ store, pool }: Context, { id, name, temporary, metadata }: SandboxRecord): string | undefined {
  const fleet = store.fleets.all().find(({ machines }) => machines.some(({ sandboxId }) => sandboxId === id));
  if (fleet) return `it belongs to fleet ${fleet.id}`;
  if (temporary || !pool.isStopped(id)) return `sandbox ${name} is running`;
  const mayBeReused = metadata?.reuseKey && store.runs.where("status", "running").some(({ kind }) => kind === "batch");
  return mayBeReused ? "a running batch may use it" : undefined;
}

/** Synchronous, so that it can be asked again in the same tick as the removal begins. */
function stillWanted(context: Context, runs: Runs, candidate: Candidate, cutoff: number): Keeping | undefined {
  const { store } = context;
  const sandboxes = candidate.sandboxes.flatMap(({ id }) => store.sandboxes.get(id) ?? []);
  const isRunning = candidate.runIds.some((id) => runs.isRunning(id));
  const reason = isRunning ? "it is running" : sandboxes.map((sandbox) => whyInUse(context, sandbox)).find(Boolean);
  if (reason) return { because: "in-use", reason };
  const records = candidate.runIds.flatMap((id) => store.runs.get(id) ?? []);
  const times = [
    ...records.map(({ endedAt, createdAt }) => Date.parse(endedAt ?? createdAt)),
    ...sandboxes.map(({ usedAt, createdAt }) => usedAt ?? Date.parse(createdAt)),
  ];
  return times.some((time) => time > cutoff) ? { because: "recent", reason: "it was used lately" } : undefined;
}

async function itemOf({ pool }: Context, candidate: Candidate, meter: DiskMeter): Promise<PruneItem> {
  const { kind, id, name, folders, sandboxes } = candidate;
  const sandboxIds = sandboxes.map((sandbox) => sandbox.id);
  let bytes = 0;
  for (const folder of [...folders, ...sandboxIds.map((one) => pool.folderOf(one))])
    bytes += await meter.measure(folder);
  return { kind, id, name, sandboxIds, bytes };
}

const removalFailure = (thrown: unknown): Keeping => ({
  because: "failed",
  reason: `it could not be removed: ${TangleError.from(thrown).summary}`,
});

export async function prune(
  context: Context,
  runs: Runs,
  request: PruneRequest,
  progress: Progress,
): Promise<PruneReport> {
  const { olderThanMs, dryRun = false, force = false } = request;
  const cutoff = Date.now() - olderThanMs;
  const report: PruneReport = { dryRun, removed: [], kept: [], freedBytes: 0 };
  const meter = new DiskMeter();
  const gone = new Set<string>();
  for (const candidate of await listCandidates(context, runs)) {
    context.signal.throwIfAborted();
    await progress.step(`Looking at ${candidate.name ?? candidate.id}`);
    const isForced = typeof force === "boolean" ? force : force.includes(candidate.id);
    let keeping = stillWanted(context, runs, candidate, cutoff);
    const reason = keeping || isForced ? undefined : await candidate.unappliedWork();
    if (reason) keeping = { because: "unapplied", reason };
    const item = await itemOf(context, candidate, keeping ? new DiskMeter() : meter);
    // Looking takes time, in which somebody may have come back to it.
    keeping ??= stillWanted(context, runs, candidate, cutoff);
    if (!dryRun) keeping ??= await candidate.remove().then(() => undefined, removalFailure);
    if (keeping) report.kept.push({ ...item, ...keeping });
    else report.removed.push(item);
    if (!keeping) for (const id of [...candidate.runIds, ...item.sandboxIds]) gone.add(id);
  }
  await pruneSharedFiles(context, { cutoff, gone: dryRun ? gone : new Set(), meter }, report);
  return { ...report, freedBytes: report.removed.reduce((sum, { bytes }) => sum + bytes, 0) };
}
