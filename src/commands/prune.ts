import type { PruneItem, PruneReport, PruneRequest } from "../api/prune.ts";
import { TangleError } from "../base/errors.ts";
import { tangleHome } from "../base/local-engine.ts";
import { canAsk, confirm } from "../cli/ask.ts";
import { errorDocument } from "../cli/errors.ts";
import { flag } from "../cli/flags.ts";
import { columns, formatDuration, formatSize, plural } from "../cli/format.ts";
import { printNote } from "../cli/output.ts";
import { createSpinner } from "../cli/progress.ts";
import { oneLine } from "../cli/sanitise.ts";
import type { Style } from "../cli/terminal.ts";
import type { Client } from "../client/client.ts";
import { prune } from "../client/prune.ts";
import { peekConfig, updateConfig } from "../formats/config-file.ts";
import { clientCommand } from "./shared/command.ts";
import { SPAN } from "./shared/flags.ts";

function cellsOf({ kind, id, name, bytes }: PruneItem): string[] {
  const label = id === kind ? "(shared)" : name && name !== id ? `${name} (${id})` : id;
  return [kind, label, formatSize(bytes)].map(oneLine);
}

const keptTable = (kept: PruneReport["kept"]): string =>
  columns(
    kept.map((item) => [...cellsOf(item), oneLine(item.reason)]),
    "  ",
  );

function pruneSummary({ dryRun, removed, kept, freedBytes }: PruneReport, age: string, { bold }: Style): string {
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

async function pruneOnce(client: Client, request: PruneRequest): Promise<PruneReport> {
  using spinner = createSpinner();
  const report = await prune(client, request, spinner.show);
  const { activeSandbox = "" } = await peekConfig(tangleHome());
  if (!report.dryRun && report.removed.some(({ sandboxIds }) => sandboxIds.includes(activeSandbox)))
    await updateConfig(tangleHome(), { activeSandbox: undefined });
  return report;
}

/** Asks about the unapplied work that was kept, and removes only the items that the user was shown. */
async function offerTheRest(client: Client, olderThanMs: number, first: PruneReport): Promise<PruneReport> {
  const unapplied = first.kept.filter(({ because }) => because === "unapplied");
  if (unapplied.length === 0) return first;
  printNote(keptTable(unapplied));
  const question = `Remove ${plural(unapplied.length, "item")} above too, and lose that work?`;
  if (!(await confirm(question, { what: "Removing unapplied work needs --force" }))) return first;
  const next = await pruneOnce(client, { olderThanMs, force: unapplied.map(({ id }) => id) });
  return { ...next, removed: [...first.removed, ...next.removed], freedBytes: first.freedBytes + next.freedBytes };
}

export default clientCommand({
  details: [
    "It removes stopped sandboxes and runs of every kind, then the snapshots and set-up results that nothing needs any more. It never touches running work or a fleet that still exists.",
    "Work that is not applied, or that can still go on, is kept and listed with the reason. On a terminal you are then asked about it.",
  ],
  flags: {
    olderThan: {
      ...SPAN,
      min: 0,
      default: "7d",
      description: "Only what has not been used for this long; 0 for any age",
    },
    dryRun: flag.boolean("Show what would go, and remove nothing"),
    force: flag.boolean("Also remove unapplied and unfinished work, without asking", { short: "f" }),
  },
  examples: ["tangle prune --dry-run", "tangle prune --older-than 12h", "tangle prune --older-than 30d --force"],
  async run({ flags: { olderThan: olderThanMs, dryRun, force }, client, style, globals }) {
    let report = await pruneOnce(client, { olderThanMs, dryRun, force });
    if (!dryRun && !globals.json && canAsk()) report = await offerTheRest(client, olderThanMs, report);
    const failed = report.kept.filter(({ because }) => because === "failed").length;
    const failure = failed
      ? new TangleError("INVALID_STATE", `${plural(failed, "item")} could not be removed`)
      : undefined;
    const data = { ...(failure ? errorDocument(failure) : { ok: true }), ...report };
    const age = formatDuration(olderThanMs).replace(/ 0\w$/, "");
    return { data, text: pruneSummary(report, age, style), failure };
  },
});
