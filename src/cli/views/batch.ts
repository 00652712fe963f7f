import type { ResultStatus } from "../../api/batch/names.ts";
import type { Batch, BatchDocument, BatchResult } from "../../api/batch/result.ts";
import { backendsOf, comparisonRow, conclusions, executionLabel, termsOf } from "../../api/batch/wording.ts";
import { shellJoin } from "../../base/shell.ts";
import {
  columns,
  fields,
  formatAge,
  formatCost,
  formatCount,
  formatDuration,
  paragraphs,
  plural,
  table,
  truncate,
} from "../format.ts";
import { oneLine, sanitise } from "../sanitise.ts";
import { isTerminal, STDOUT, type Style, terminalWidth } from "../terminal.ts";
import { noteLines } from "./changes.ts";
import { checkLines } from "./check.ts";

const LISTED_RESULTS = 50;
const LISTED_WITH_NOTES = 5;

function statusMark(status: ResultStatus, { green, red, yellow }: Style): string {
  return status === "passed" ? green("✓") : status === "failed" ? red("✗") : yellow("!");
}

const changeCounts = ({ changes }: BatchResult): string =>
  changes?.files ? `${plural(changes.files, "file")} +${changes.additions} -${changes.deletions}` : "";

/** The arguments that name a result in `batch show`, `diff` and `apply`. */
const resultWords = ({ batchId, reps }: Batch, { taskId, backendId, rep }: BatchResult): string =>
  shellJoin([batchId, taskId, backendId, ...(reps > 1 ? ["--rep", String(rep)] : [])]);

function resultTable(document: BatchDocument, all: boolean, style: Style): string {
  const { results } = document;
  const fits = all || results.length <= LISTED_RESULTS;
  const shown = fits ? results : results.filter(({ success }) => !success).slice(0, LISTED_RESULTS);
  const rows = shown.map((result) => [
    `${statusMark(result.status, style)} ${oneLine(executionLabel(result, document))}`,
    oneLine(result.status),
    formatDuration(result.durationMs),
    formatCost(result.costUsd),
    style.dim(result.success ? changeCounts(result) : truncate(oneLine(result.error ?? ""), 70)),
  ]);
  const more = `${formatCount(results.length - shown.length)} more: ${termsOf(document).allResults}`;
  return [columns(rows), !fits && style.dim(more)].filter(Boolean).join("\n");
}

function leftOutWork(document: BatchDocument, all: boolean, style: Style): string {
  const noted = document.results.filter(({ notes }) => notes);
  const shown = all ? noted : noted.slice(0, LISTED_WITH_NOTES);
  const blocks = shown.map(
    (result) => `${oneLine(executionLabel(result, document))}\n${noteLines(result.notes, style)}`,
  );
  const more = `${formatCount(noted.length - shown.length)} more left work out: ${termsOf(document).allResults}`;
  return [...blocks, shown.length < noted.length && style.dim(more)].filter(Boolean).join("\n");
}

/** A row for each backend or, where that would wrap, a column. */
function comparisonTable(headings: string[], rows: string[][], { dim }: Style): string {
  const across = columns([headings.map(dim), ...rows]);
  const down = columns(headings.map((heading, index) => [dim(heading), ...rows.map((row) => row[index] ?? "")]));
  const widthOf = (table: string): number => Math.max(...table.split("\n").map((line) => Bun.stringWidth(line)));
  return isTerminal(STDOUT) && widthOf(across) > Math.max(terminalWidth(STDOUT), widthOf(down)) ? down : across;
}

/** Unless `all`, a long batch lists only the results that did not pass. `own` replaces the closing figures by name. */
export function batchSummary(
  document: BatchDocument,
  all: boolean,
  style: Style,
  own: Record<string, string | undefined> = {},
): string {
  const { batchId, status, counts, results, totalExecutions, totalRetries, usage, costUsd, comparison } = document;
  const tally = Object.entries(counts).flatMap(([name, count]) => (count > 0 ? `${formatCount(count)} ${name}` : []));
  const pending = totalExecutions - results.length;
  if (pending > 0) tally.push(`${formatCount(pending)} not finished`);
  const usable = results.filter(({ success, changes }) => success && changes?.files);
  const example = usable.find(({ backendId }) => backendId === comparison?.leader) ?? usable[0];
  const retries = `; ${formatCount(totalRetries)} ${totalRetries === 1 ? "retry" : "retries"}`;
  const figures = {
    Batch: oneLine(status === "completed" ? batchId : `${batchId} (${status})`),
    Results: tally.join(", ") + (document.measurement ? "" : retries),
    Tokens: formatCount(usage.totalTokens),
    Cost: formatCost(costUsd),
    Apply: example && style.cyan(oneLine(`tangle batch apply ${resultWords(document, example)}`)),
  };
  const rows = backendsOf(document).map((totals) => comparisonRow(totals).map(oneLine));
  return paragraphs([
    resultTable(document, all, style),
    leftOutWork(document, all, style),
    comparisonTable(termsOf(document).headings, rows, style),
    conclusions(document).map(oneLine).join("\n"),
    fields({ ...figures, ...own }, style.dim),
  ]);
}

export function resultDetails(batch: Batch, result: BatchResult, style: Style): string {
  const { status, verification, response } = result;
  const details = {
    Result: `${statusMark(status, style)} ${oneLine(`${executionLabel(result, batch)} ${status}`)}`,
    Error: oneLine(result.error ?? ""),
    Changes: changeCounts(result),
    Tokens: formatCount(result.usage.totalTokens),
    Cost: formatCost(result.costUsd),
    Duration: formatDuration(result.durationMs),
    Sandbox: oneLine(result.sandboxId ?? ""),
    Review: changeCounts(result) && style.cyan(oneLine(`tangle batch diff ${resultWords(batch, result)}`)),
  };
  return paragraphs([
    fields(details, style.dim),
    sanitise(response).trim(),
    verification && checkLines(verification, style),
    noteLines(result.notes, style),
  ]);
}

export function batchTable(batches: readonly Batch[]): string {
  const rows = batches.map(({ batchId, status, counts, totalTasks, backends, createdAt, idempotencyKey }) => [
    batchId,
    status,
    formatCount(totalTasks),
    backends.map(({ id }) => id).join(", "),
    counts ? `${counts.passed}/${counts.passed + counts.failed}` : "",
    formatAge(createdAt),
    idempotencyKey ?? "",
  ]);
  return table(["ID", "STATUS", "TASKS", "BACKENDS", "PASSED", "CREATED", "KEY"], rows);
}
