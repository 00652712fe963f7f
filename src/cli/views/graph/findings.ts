// What `graph repair`, `graph analyze` and `graph dataset` print on a terminal.

import type { Analysis, AnalystSetup, Diagnosis, Finding, RunFacts } from "../../../api/graph/findings.ts";
import { describeEnding, spelledCost } from "../../../api/graph/wording.ts";
import type { Cost } from "../../../api/usage.ts";
import { shellQuote } from "../../../base/shell.ts";
import { columns, fields, formatCount, formatDuration, plural, truncate } from "../../format.ts";
import { oneLine, sanitise } from "../../sanitise.ts";
import type { Style } from "../../terminal.ts";
import { brief } from "./text.ts";

const LISTED = 15;

const spend = ({ usage, costUsd }: Cost): string => `${plural(usage.totalTokens, "token")}, ${spelledCost(costUsd)}`;

function section(title: string, rows: string[][], { bold, dim }: Style): string {
  const more = rows.length > LISTED ? dim(`  … and ${formatCount(rows.length - LISTED)} more`) : "";
  return [bold(title), columns(rows.slice(0, LISTED), "  ") || dim("  None"), more].filter(Boolean).join("\n");
}

export function factsText(facts: RunFacts, style: Style): string {
  const { status, ending, durationMs, criticalPath, costByNode, stalledLoops } = facts;
  const head = {
    Status: status,
    Ending: ending && brief(describeEnding(ending), 400),
    Total: `${formatDuration(durationMs)}, ${spend(facts)}`,
  };
  const path = criticalPath.visits.map(({ id, durationMs }) => [brief(id, 48), formatDuration(durationMs)]);
  const costs = costByNode.map((row) => [
    brief(row.node, 48),
    plural(row.visits, "visit"),
    formatDuration(row.durationMs),
    spend(row),
  ]);
  const loops = stalledLoops.map((loop) => [
    brief(loop.node, 48),
    plural(loop.visits.length, "lap"),
    spend(loop),
    brief(loop.visits.join(", "), 60),
  ]);
  return [
    fields(head, style.dim),
    section(`Critical path (${formatDuration(criticalPath.durationMs)})`, path, style),
    section("Cost by node", costs, style),
    section("Loops that made no progress", loops, style),
  ].join("\n\n");
}

export function analysisText({ label, text, seat, usage, costUsd = null }: Analysis, { bold, dim }: Style): string {
  const footer = usage && dim(`${oneLine(seat ?? "")}: ${spend({ usage, costUsd })}`);
  return [`${bold("Analysis")}\n${dim(label)}`, sanitise(text).trim(), footer].filter(Boolean).join("\n\n");
}

export function setupText(setup: AnalystSetup, evidenceBytes: number, style: Style): string {
  const all = { ...setup, evidence: `${plural(evidenceBytes, "byte")}, which --json shows` };
  const rows = Object.entries(all).flatMap(([name, value]) => (value ? [[style.dim(name), brief(value, 200)]] : []));
  return section("Nothing was sent. The analysis would use", rows, style);
}

export function noRepairText({ cause, nextStep, fix }: Diagnosis, { dim, cyan }: Style): string {
  const advice = { "→ next:": nextStep && oneLine(nextStep), "→ run:": fix && cyan(oneLine(fix)) };
  return `${oneLine(cause)}, so there is nothing to repair.\n${fields(advice, dim, "  ")}`;
}

export function findingLine({ id, subject, split, flaw }: Finding): string {
  const name = subject ? `${id} ${truncate(oneLine(subject), 50)}` : id;
  return oneLine(`${name}: ${flaw?.reason ?? split}`);
}

/** How many fell to each reason, with the output of the first that has any. */
export function datasetSummary(dir: string, cases: Finding[], dropped: Finding[], { dim, cyan }: Style): string {
  const byReason = [...Map.groupBy(dropped, ({ flaw }) => flaw?.reason ?? "")];
  const examples = byReason.flatMap(([, [first]]) =>
    first?.flaw?.output ? `${findingLine(first)}\n${dim(sanitise(first.flaw.output))}` : [],
  );
  const reasons = columns(byReason.map(([reason, { length }]) => [`  ${formatCount(length)}`, reason]));
  const splits = [...Map.groupBy(cases, ({ split }) => split)].map(([split, { length }]) => `${length} ${split}`);
  const figures = {
    Cases: splits.join(", ") || "none",
    Measure: cases.length > 0 ? cyan(oneLine(`tangle graph improve implement-review ${shellQuote(dir)}`)) : undefined,
  };
  return [...examples, dropped.length > 0 && `Not usable:\n${reasons}`, fields(figures, dim)]
    .filter(Boolean)
    .join("\n\n");
}
