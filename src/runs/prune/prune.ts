import type { Keeping, PruneItem, PruneReport, PruneRequest } from "../../api/prune.ts";
import { TangleError } from "../../base/errors.ts";
import type { Progress } from "../../drivers/driver.ts";
import type { Context } from "../../engine/engine.ts";
import { DiskMeter } from "./disk-meter.ts";
import type { Holding } from "./holding.ts";
import { listHoldings } from "./holdings.ts";
import { pruneSharedFiles } from "./shared-files.ts";
import { stillWanted, unappliedWork } from "./verdict.ts";

async function itemOf({ pool }: Context, holding: Holding, meter: DiskMeter): Promise<PruneItem> {
  const { kind, id, name, folders, sandboxes } = holding;
  const sandboxIds = sandboxes.map((sandbox) => sandbox.id);
  let bytes = 0;
  for (const folder of [...folders, ...sandboxIds.map((one) => pool.folderOf(one))])
    bytes += await meter.measure(folder);
  return { kind, id, name, sandboxIds, bytes };
}

async function remove({ pool, caller }: Context, holding: Holding): Promise<Keeping | undefined> {
  try {
    await Promise.all(holding.sandboxes.map((sandbox) => pool.remove(sandbox, caller)));
    await holding.remove();
    return undefined;
  } catch (thrown) {
    return { because: "failed", reason: `it could not be removed: ${TangleError.from(thrown).summary}` };
  }
}

export async function prune(context: Context, request: PruneRequest, progress: Progress): Promise<PruneReport> {
  const { olderThanMs, dryRun = false, force = false } = request;
  const cutoff = Date.now() - olderThanMs;
  const report: PruneReport = { dryRun, removed: [], kept: [], freedBytes: 0 };
  const meter = new DiskMeter();
  const gone = new Set<string>();
  for (const holding of listHoldings(context)) {
    context.signal.throwIfAborted();
    await progress.step(`Looking at ${holding.name ?? holding.id}`);
    const isForced = typeof force === "boolean" ? force : force.includes(holding.id);
    let keeping = stillWanted(context, holding, cutoff);
    if (!isForced) keeping ??= await unappliedWork(context, holding);
    const item = await itemOf(context, holding, keeping ? new DiskMeter() : meter);
    // Looking takes time, in which somebody may have come back to it.
    keeping ??= stillWanted(context, holding, cutoff);
    if (!dryRun) keeping ??= await remove(context, holding);
    if (keeping) report.kept.push({ ...item, ...keeping });
    else report.removed.push(item);
    if (!keeping) for (const id of [...holding.ownerIds, ...item.sandboxIds]) gone.add(id);
  }
  await pruneSharedFiles(context, { cutoff, gone: dryRun ? gone : new Set(), meter }, report);
  return { ...report, freedBytes: report.removed.reduce((sum, { bytes }) => sum + bytes, 0) };
}
