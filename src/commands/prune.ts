import type { PruneReport, PruneRequest } from "../api/prune.ts";
import { TangleError } from "../base/errors.ts";
import { tangleHome } from "../base/local-engine.ts";
import { canAsk } from "../cli/ask.ts";
import { command } from "../cli/command.ts";
import { confirm } from "../cli/confirm.ts";
import { errorDocument } from "../cli/errors.ts";
import { formatDuration, plural } from "../cli/format.ts";
import { printNote } from "../cli/output.ts";
import { createSpinner } from "../cli/progress.ts";
import { STDOUT, styleFor } from "../cli/terminal.ts";
import { keptTable, pruneSummary } from "../cli/views/prune.ts";
import { type Client, connect } from "../client/client.ts";
import { prune } from "../client/prune.ts";
import { peekConfig, updateConfig } from "../formats/config-file.ts";
import { SPAN } from "./shared/flags.ts";

async function sweep(client: Client, request: PruneRequest): Promise<PruneReport> {
  using spinner = createSpinner();
  const report = await prune(client, request, spinner.show);
  const { activeSandbox = "" } = await peekConfig(tangleHome());
  if (!report.dryRun && report.removed.some(({ sandboxIds }) => sandboxIds.includes(activeSandbox)))
    await updateConfig(tangleHome(), { activeSandbox: undefined });
  return report;
}

/** A yes covers only what was listed. */
async function offerTheRest(client: Client, olderThanMs: number, first: PruneReport): Promise<PruneReport> {
  const unapplied = first.kept.filter(({ because }) => because === "unapplied");
  if (unapplied.length === 0) return first;
  printNote(keptTable(unapplied));
  const question = `Remove ${plural(unapplied.length, "item")} above too, and lose that work?`;
  if (!(await confirm(question, { what: "Removing unapplied work needs --force" }))) return first;
  const next = await sweep(client, { olderThanMs, force: unapplied.map(({ id }) => id) });
  return { ...next, removed: [...first.removed, ...next.removed], freedBytes: first.freedBytes + next.freedBytes };
}

export default command({
  details: [
    "It removes stopped sandboxes, batches, graph runs, supervised runs, measurements and the diffs that fleets left, then the snapshots and set-up results that nothing needs any more. It never touches running work or a fleet that still exists.",
    "Work that is not applied, or that can still go on, is kept and listed with the reason. On a terminal you are then asked about it.",
  ],
  flags: {
    olderThan: {
      ...SPAN,
      min: 0,
      default: "7d",
      description: "Only what has not been used for this long; 0 for any age",
    },
    dryRun: { type: "boolean", description: "Show what would go, and remove nothing" },
    force: { type: "boolean", short: "f", description: "Also remove unapplied and unfinished work, without asking" },
  },
  examples: ["tangle prune --dry-run", "tangle prune --older-than 12h", "tangle prune --older-than 30d --force"],
  async run({ flags: { olderThan: olderThanMs, dryRun, force }, ...context }) {
    const client = connect(context);
    let report = await sweep(client, { olderThanMs, dryRun, force });
    if (!dryRun && !context.globals.json && canAsk()) report = await offerTheRest(client, olderThanMs, report);
    const failed = report.kept.filter(({ because }) => because === "failed").length;
    const failure = failed
      ? new TangleError("INVALID_STATE", `${plural(failed, "item")} could not be removed`)
      : undefined;
    const data = { ...(failure ? errorDocument(failure) : { ok: true }), ...report };
    const age = formatDuration(olderThanMs).replace(/ 0\w$/, "");
    return { data, text: pruneSummary(report, age, styleFor(STDOUT)), failure };
  },
});
