// Snapshots and set-up results, which go once nothing that stays needs them.
import { dirname, relative } from "node:path";
import type { PruneItem, PruneReport } from "../../api/prune.ts";
import type { Context } from "../../engine/engine.ts";
import { removeUnneeded, unneededFolders } from "../../engine/housekeeping.ts";
import { setupsFolder } from "../../engine/sandboxes/setup.ts";
import { isFreshUpload } from "../../engine/sandboxes/uploads.ts";
import { unrecordedWork } from "../../engine/store/reconcile.ts";
import type { CacheRecord } from "../../engine/store/store.ts";
import type { DiskMeter } from "./disk-meter.ts";

interface Sweep {
  cutoff: number;
  /** The ids of what has been removed, or would have been. */
  gone: ReadonlySet<string>;
  meter: DiskMeter;
}

const UNRECORDED =
  "the database has no record of this folder in the Tangle home; it and older snapshots stay until you delete it";
const KINDS = ["snapshots", "setups"] as const;

/** The folders of each kind that nothing needs once the stale cache entries have gone. */
interface Survey extends Record<(typeof KINDS)[number], string[]> {
  stale: CacheRecord[];
}

export async function pruneSharedFiles(
  context: Context,
  { cutoff, gone, meter }: Sweep,
  report: PruneReport,
): Promise<void> {
  const { home, store, work } = context;
  function survey(): Survey {
    const stale = store.caches.all().filter((cache) => cache.usedAt <= cutoff && !isFreshUpload(cache));
    const folders = unneededFolders(context, new Set([...gone, ...stale.map(({ id }) => id)]));
    const isSetup = (folder: string): boolean => dirname(folder) === setupsFolder(home);
    return { stale, snapshots: folders.filter((folder) => !isSetup(folder)), setups: folders.filter(isSetup) };
  }

  for (const folder of unrecordedWork(home, store)) {
    const item = { id: relative(home, folder), sandboxIds: [], bytes: await meter.measure(folder) };
    report.kept.push({ kind: "folder", ...item, because: "unrecorded", reason: UNRECORDED });
  }

  const sizes = new Map<string, number>();
  const first = survey();
  for (const folder of [...first.snapshots, ...first.setups]) sizes.set(folder, await meter.measure(folder));

  // Other work may hold files that no record names yet. From here to the removal nothing yields.
  const isAlone = work.count <= 1;
  const found = survey();
  for (const kind of KINDS.filter((one) => found[one].length > 0)) {
    const bytes = found[kind].reduce((sum, folder) => sum + (sizes.get(folder) ?? 0), 0);
    const item: PruneItem = { kind, id: kind, sandboxIds: [], bytes };
    if (isAlone) report.removed.push(item);
    else report.kept.push({ ...item, because: "in-use", reason: "other work is running, and may need them" });
  }
  if (report.dryRun || !isAlone) return;
  for (const { id } of found.stale) store.caches.delete(id);
  for (const { id, madeAt } of store.baselines.all()) if (madeAt <= cutoff) store.baselines.delete(id);
  await removeUnneeded(store, [...found.snapshots, ...found.setups]);
}
