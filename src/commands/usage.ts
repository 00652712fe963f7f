import type { ComputeUsage, Subscription, UsageReport, UsageTotals } from "../api/usage-report.ts";
import { flag, usageError } from "../cli/flags.ts";
import {
  columns,
  fields,
  formatCost,
  formatCount,
  formatDuration,
  paragraphs,
  plural,
  truncate,
} from "../cli/format.ts";
import { durationOf } from "../cli/parse-flags.ts";
import { oneLine } from "../cli/sanitise.ts";
import type { Style } from "../cli/terminal.ts";
import { call } from "../client/call.ts";
import { clientCommand } from "./shared/command.ts";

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

function usageText(report: UsageReport, style: Style): string {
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

function computeText(compute: ComputeUsage, subscription: Subscription | null, { dim }: Style): string {
  const { computeMinutes, gpuSeconds, gpuCostUsd, activeSandboxes, totalSandboxes, periodStart } = compute;
  const { maxSpendUsd, maxMemoryMB, maxDiskGB, maxConcurrentSandboxes } = subscription?.limits ?? {};
  const quotas = [
    maxSpendUsd && `${formatCost(subscription?.creditsUsedUsd ?? null)} of ${formatCost(maxSpendUsd)} spent this month`,
    maxConcurrentSandboxes && `${maxConcurrentSandboxes} running`,
    maxMemoryMB && `${formatCount(maxMemoryMB)} MB of memory`,
    maxDiskGB && `${maxDiskGB} GB of disk`,
  ];
  const figures = {
    Compute: oneLine(`${formatDuration(computeMinutes * 60_000)} since ${periodStart.replace(/T00:00:00.000Z$/, "")}`),
    GPU: gpuSeconds > 0 ? `${formatCount(Math.ceil(gpuSeconds))} s, cost ${formatCost(gpuCostUsd)}` : undefined,
    Sandboxes: oneLine(`${activeSandboxes} running of ${totalSandboxes}`),
    Quotas: oneLine(quotas.filter(Boolean).join(", ")),
  };
  return fields(figures, dim);
}

/** A date, or a duration to count back from now. */
function startOf(typed: string): string {
  const [day] = /^\d{4}-\d\d-\d\d/.exec(typed) ?? [];
  // Left alone, `Date` reads a time with no zone as local, and 31 February as a day in March.
  const time = day ? Date.parse(typed.replace(/[T ][\d:.]+$/, "$&Z")) : Date.now() - durationOf(typed, {});
  const isRealDay = !day || new Date(day).toJSON()?.startsWith(day);
  if (isRealDay && !Number.isNaN(time)) return new Date(Math.max(0, time)).toISOString();
  throw usageError("Invalid value for --since", {
    cause: `it must be a duration such as 12h or 30d, or a date such as 2026-03-01, not "${typed}"`,
  });
}

export default clientCommand({
  details: [
    "It counts every model call of every project, also those of runs and sandboxes that have been deleted. Days are in UTC.",
    "Compute and GPU time are for this month, unless `--since` is given. On a server it also shows your quotas.",
    "A cost that is unknown, as on a subscription, is `null` in `--json`, and `knownCostUsd` has the part that is known.",
  ],
  flags: {
    since: flag.string("when", "Only what was used since this date, or in the last 12h, 30d and so on"),
  },
  examples: ["tangle usage", "tangle usage --since 7d", "tangle usage --since 2026-03-01 --json"],
  async run({ flags, client, style }) {
    const since = flags.since === undefined ? undefined : startOf(flags.since);
    const report = await call(client, "GET /v1/usage", { query: { since } });
    const [compute, subscription] = await Promise.all([
      call(client, "GET /usage", { query: { since } }),
      call(client, "GET /subscription"),
    ]);
    const none = since ? `No model calls since ${since}` : "No model calls yet";
    return {
      data: { since: since ?? null, ...compute, subscription, ...report },
      text: paragraphs([computeText(compute, subscription, style), report.calls > 0 ? usageText(report, style) : none]),
    };
  },
});
