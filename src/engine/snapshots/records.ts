import { join } from "node:path";
import type { SavedSnapshot } from "../../api/snapshot.ts";
import { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { snapshotFolder } from "../store/record-copy.ts";
import type { SnapshotRecord, Store } from "../store/store.ts";

/** Each part's listing, and a tar of its fresh files. All are compressed. */
export const SNAPSHOT_FILES = ["workspace", "home"].flatMap((part) => [`${part}.json.zst`, `${part}.tar.zst`]);

export const snapshotFile = (home: string, id: string, name: string): string => join(snapshotFolder(home, id), name);

export function describeSnapshot({
  id,
  createdAt,
  sizeBytes,
  tags,
  sandboxId,
  location,
}: SnapshotRecord): SavedSnapshot {
  return { snapshotId: id, createdAt, sizeBytes, tags, sandboxId, location };
}

/** `box` is an id or a name, of a sandbox that may have been deleted since. */
export function snapshotsOf({ sandboxes, snapshots }: Store, box: string): SnapshotRecord[] {
  const living = sandboxes.get(box) ?? sandboxes.latest("name", box);
  if (living) return snapshots.where("sandboxId", living.id);
  return snapshots.find("WHERE sandboxId = ?1 OR doc ->> 'sandboxName' = ?1 ORDER BY rowid", box);
}

export const noSnapshot = (id: string, box?: string): TangleError =>
  new TangleError("NOT_FOUND", `There is no snapshot ${id}${box ? ` of ${box}` : ""}`, { fix: "tangle snapshot list" });

/** A revert that was cut left some files of each state. With both snapshots deleted, those are all that there is. */
export function refuseIfHalfReverted({ sandboxes, snapshots }: Store, id: string): void {
  const { name, reverting } = sandboxes.get(id) ?? {};
  if (!reverting || !(snapshots.has(reverting.to) || snapshots.has(reverting.from))) return;
  throw new TangleError("INVALID_STATE", `Sandbox ${name} is half reverted`, {
    nextStep: `Revert it again, or go back to ${reverting.from}, which has it as it was.`,
    fix: shellJoin([
      "tangle",
      "snapshot",
      "revert",
      id,
      reverting.to,
      ...(reverting.paths ? ["--", ...reverting.paths] : []),
    ]),
  });
}
