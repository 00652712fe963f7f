// A batch at a glance, for its report and for the dashboard.
import type { ResultStatus } from "../../api/batch/names.ts";
import type { BatchDocument, BatchResult } from "../../api/batch/result.ts";
import { backendsOf, comparisonRow, conclusions, executionLabel, termsOf } from "../../api/batch/wording.ts";
import { plural } from "../../base/format.ts";
import { type Markup, markup } from "../text.ts";
import { passRateAgainstCost } from "./chart.ts";

export const symbolOf = (status: ResultStatus): string => (status === "passed" ? "✓" : status === "failed" ? "✗" : "!");

export function sizeOf(document: BatchDocument): string {
  const { task, backend } = termsOf(document);
  const { totalTasks, totalBackends, reps } = document;
  return `${plural(totalTasks, task)} × ${plural(totalBackends, backend)} × ${plural(reps, "rep")}`;
}

export function comparison(document: BatchDocument): Markup {
  const { headings } = termsOf(document);
  const rows = backendsOf(document).map(
    (totals) => markup`<tr>${comparisonRow(totals).map((cell) => markup`<td>${cell}`)}`,
  );
  return markup`<table id="comparison"><thead><tr>${headings.map((heading) => markup`<th>${heading}`)}</thead>${rows}</table>
<div class="verdict">${conclusions(document).map((line) => markup`<p>${line}</p>`)}</div>`;
}

export const chartOf = (document: BatchDocument): Markup =>
  markup`<h2>${termsOf(document).rate} against cost</h2>${passRateAgainstCost(backendsOf(document))}`;

/** A row for each task, a column for each backend, and a link for each result. */
export function grid(document: BatchDocument, linkTo: (result: BatchResult) => string): Markup {
  const { backends, results } = document;
  const task = termsOf(document).task.replace(/^./, (first) => first.toUpperCase());
  const mark = (result: BatchResult): Markup => {
    const label = `${executionLabel(result, document)}: ${result.status}`;
    return markup`<a class="mark ${result.status}" href="${linkTo(result)}" title="${result.status}" aria-label="${label}">${symbolOf(result.status)}</a>`;
  };
  const rows = [...Map.groupBy(results, ({ taskId }) => taskId)].map(([taskId, own]) => {
    const cells = backends.map(({ id }) => markup`<td>${own.filter(({ backendId }) => backendId === id).map(mark)}`);
    return markup`<tr><th>${taskId}${cells}\n`;
  });
  return markup`<h2>${task}s</h2><table id="grid"><thead><tr><th>${task}${backends.map(({ id }) => markup`<th>${id}`)}</thead>${rows}</table>`;
}
