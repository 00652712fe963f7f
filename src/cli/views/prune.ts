import type { PruneItem, PruneReport } from "../../api/prune.ts";
import { columns, formatSize, plural } from "../format.ts";
import { oneLine } from "../sanitise.ts";
import type { Style } from "../terminal.ts";

function cellsOf({ kind, id, name, bytes }: PruneItem): string[] {
  const label = id === kind ? "(shared)" : name && name !== id ? `${name} (${id})` : id;
  return [kind, label, formatSize(bytes)].map(oneLine);
}

export const keptTable = (kept: PruneReport["kept"]): string =>
  columns(
    kept.map((item) => [...cellsOf(item), oneLine(item.reason)]),
    "  ",
  );

export function pruneSummary({ dryRun, removed, kept, freedBytes }: PruneReport, age: string, { bold }: Style): string {
  const explained = kept.filter(({ because }) => because !== "recent");
  const recent = kept.length - explained.length;
  return [
    removed.length > 0 && `${bold(dryRun ? "Would remove" : "Removed")}\n${columns(removed.map(cellsOf), "  ")}`,
    explained.length > 0 && `${bold("Kept")}\n${keptTable(explained)}`,
    recent > 0 && `Kept ${plural(recent, "item")} used in the last ${age} (--older-than).`,
    kept.some(({ because }) => because === "unapplied") && "--force also removes unapplied and unfinished work.",
    removed.length > 0 ? `${dryRun ? "Would free" : "Freed"} ${formatSize(freedBytes)}.` : "Nothing to remove.",
  ]
    .filter(Boolean)
    .join("\n");
}
