// Snapshots and set-up results, which go once nothing that stays needs them.
import { join } from "node:path";
import type { PruneItem, PruneReport } from "../../contract/prune.ts";
import { removeTree } from "../../contract/tree/remove.ts";
import { namesIn } from "../../contract/tree/walk.ts";
import type { Context } from "../engine.ts";
import { neededFiles } from "../housekeeping.ts";
import { setupsFolder } from "../sandboxes/setup.ts";
import type { CacheRecord } from "../store/store.ts";
import { pruneSnapshots, unneededSnapshots } from "../workspace/cache.ts";
import { isFreshUpload } from "../workspace/uploads.ts";
import type { DiskMeter } from "./disk-meter.ts";

interface Sweep {
  cutoff: number;
  /** The ids of what has been removed, or would have been. */
  gone: ReadonlySet<string>;
  meter: DiskMeter;
}

const KINDS = ["snapshots", "setups"] as const;

/** The folders of each kind that nothing needs once the stale cache entries have gone. */
interface Survey extends Record<(typeof KINDS)[number], string[]> {
  stale: CacheRecord[];
  keep: ReturnType<typeof neededFiles>;
}

export async function pruneSharedFiles(
  { home, store, work }: Context,
  { cutoff, gone, meter }: Sweep,
  report: PruneReport,
): Promise<void> {
  function survey(): Survey {
    const stale = store.caches.all().filter((cache) => cache.usedAt <= cutoff && !isFreshUpload(cache));
    const keep = neededFiles(store, new Set([...gone, ...stale.map(({ id }) => id)]));
    const setups = namesIn(setupsFolder(home), "").map((name) => join(setupsFolder(home), name));
    const snapshots = unneededSnapshots({ home, keep });
    return { stale, keep, snapshots, setups: setups.filter((folder) => !keep.layers.includes(folder)) };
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
  await pruneSnapshots({ home, keep: found.keep });
  for (const folder of found.setups) await removeTree(folder);
}
