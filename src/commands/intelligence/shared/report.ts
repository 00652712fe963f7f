// What the intelligence commands have in common.
import type { Findings, Report, Subject } from "../../../api/intelligence.ts";
import { LIMITS } from "../../../base/names.ts";
import { tryRead } from "../../../base/try-read.ts";
import { type FlagValues, flag, usageError } from "../../../cli/flags.ts";
import { brief, fields, formatCost, formatCount, formatDuration, paragraphs, table } from "../../../cli/format.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import type { Style } from "../../../cli/terminal.ts";
import { call } from "../../../client/call.ts";
import type { Client } from "../../../client/client.ts";

const TEXT_WIDTH = 80;

export const SUBJECT_TYPES = ["sandbox", "fleet"] as const;

export const REPORT_FLAGS = {
  mode: flag.enum("mode", ["deterministic", "agentic"], "Only deterministic is supported", {
    default: "deterministic",
  }),
  maxUsd: flag.number("usd", [0, LIMITS.budgetUsd], "The most that it may cost. A deterministic report is free"),
  metadata: flag.string("json", "A JSON object to keep with the report"),
} as const;

const tableOf = (headings: string[], rows: unknown[][]): string | false => rows.length > 0 && table(headings, rows);

function findingsText(findings: Findings, { dim }: Style): string {
  const { time, cost, turns, toolCalls, failures, repeatedCommands, refusedHosts } = findings;
  const { total, ...byStatus } = turns;
  const statuses = Object.entries(byStatus).flatMap(([status, count]) => (count > 0 ? `${count} ${status}` : []));
  const figures = {
    Time: `${formatDuration(time.runtimeMs)} running, ${formatDuration(time.turnsMs)} in turns`,
    Cost: `${formatCost(cost.costUsd)} for ${formatCount(cost.usage.totalTokens)} tokens`,
    Turns: statuses.join(", ") || "none",
    "Tool calls": `${formatCount(toolCalls.total)}, of which ${formatCount(toolCalls.failed)} failed`,
    "Refused hosts": oneLine(refusedHosts.join(", ")) || "none",
  };
  return paragraphs([
    fields(figures, dim),
    tableOf(
      ["TOOL", "CALLS", "FAILED"],
      toolCalls.byTool.map(({ tool, count, failed }) => [brief(tool, TEXT_WIDTH), count, failed]),
    ),
    tableOf(
      ["REPEATED COMMAND", "TIMES", "FAILED"],
      repeatedCommands.map(({ command, count, failed }) => [brief(command, TEXT_WIDTH), count, failed]),
    ),
    tableOf(
      ["FAILURE", "SANDBOX", "MESSAGE"],
      failures.map(({ code, sandboxId, message }) => [code, sandboxId, brief(message, TEXT_WIDTH)]),
    ),
  ]);
}

export function showReport(report: Report, style: Style): { data: Report; text: string } {
  const { jobId, subject, result } = report;
  const title = oneLine(`Report ${jobId} on ${subject.type} ${subject.id}`);
  return { data: report, text: paragraphs([title, result ? findingsText(result, style) : undefined]) };
}

function readMetadata(text: string): Record<string, unknown> {
  const value = tryRead(() => JSON.parse(text));
  if (value && typeof value === "object" && !Array.isArray(value)) return value;
  throw usageError("Invalid value for --metadata", { cause: 'it must be a JSON object, such as {"ticket":42}' });
}

export async function createReport(
  subject: Subject,
  { flags, client, style }: { flags: FlagValues<typeof REPORT_FLAGS>; client: Client; style: Style },
): Promise<{ data: Report; text: string }> {
  const { mode, maxUsd } = flags;
  const metadata = flags.metadata === undefined ? undefined : readMetadata(flags.metadata);
  const body = { subject, mode, metadata, budget: maxUsd === undefined ? undefined : { maxUsd } };
  return showReport(await call(client, "POST /v1/intelligence/reports", { body }), style);
}
