import type { UsageReport, UsageTotals } from "../../api/usage-report.ts";
import { columns, fields, formatCost, formatCount, plural, truncate } from "../format.ts";
import { oneLine } from "../sanitise.ts";
import type { Style } from "../terminal.ts";

const MAX_ROWS = 31;
const MAX_NAME_WIDTH = 60;

function costText({ costUsd, knownCostUsd }: UsageTotals): string {
  return costUsd === null && knownCostUsd > 0 ? `at least ${formatCost(knownCostUsd)}` : formatCost(costUsd);
}

function breakdown<Name extends string>(
  name: Name,
  rows: (Record<Name, string | null> & UsageTotals)[],
  { dim }: Style,
): string[][] {
  const shown = rows.slice(0, MAX_ROWS).map((row) => {
    const label = row[name] === null ? dim(name === "project" ? "none" : "unknown") : oneLine(String(row[name]));
    return [truncate(label, MAX_NAME_WIDTH), formatCount(row.totalTokens), formatCount(row.calls), costText(row)];
  });
  const hidden = rows.length - shown.length;
  return [
    [],
    [name.toUpperCase(), "TOKENS", "CALLS", "COST"].map((heading) => dim(heading)),
    ...shown,
    ...(hidden > 0 ? [[dim(`… ${formatCount(hidden)} more in --json`)]] : []),
  ];
}

export function usageText(report: UsageReport, style: Style): string {
  const { totalTokens, calls, callsOfUnknownCost } = report;
  const known = ` (the cost of ${formatCount(calls - callsOfUnknownCost)} of ${plural(calls, "call")} is known)`;
  const totals = {
    Tokens: formatCount(totalTokens),
    Calls: formatCount(calls),
    Cost: costText(report) + (callsOfUnknownCost > 0 ? known : ""),
  };
  const tables = [
    ...breakdown("day", report.byDay.toReversed(), style),
    ...breakdown("project", report.byProject, style),
    ...breakdown("agent", report.byAgent, style),
    ...breakdown("model", report.byModel, style),
  ];
  return `${fields(totals, style.dim)}\n${columns(tables)}`;
}
