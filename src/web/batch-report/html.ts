import type { ResultStatus } from "../../api/batch/names.ts";
import type { BatchDocument, BatchResult } from "../../api/batch/result.ts";
import { backendsOf, comparisonRow, conclusions, executionLabel, termsOf } from "../../api/batch/wording.ts";
import type { TurnEvent } from "../../api/prompt.ts";
import { proofLines } from "../../api/proof.ts";
import { TangleError } from "../../base/errors.ts";
import { formatCost, formatCount, formatDuration, plural } from "../../base/format.ts";
import { diffOf, MAX_PAGE_CHARACTERS, MAX_PART_CHARACTERS, pageHead } from "../page.ts";
import { type Markup, markup } from "../text.ts";
import { passRateAgainstCost } from "./chart.ts";

const MAX_TOOL_CHARACTERS = 4000;

export interface Evidence {
  patch(result: BatchResult): AsyncIterable<Uint8Array>;
  transcript(result: BatchResult): AsyncIterable<TurnEvent>;
}

const symbolOf = (status: ResultStatus): string => (status === "passed" ? "✓" : status === "failed" ? "✗" : "!");
const clip = (text: string): string =>
  text.length > MAX_TOOL_CHARACTERS ? `${text.slice(0, MAX_TOOL_CHARACTERS)}…` : text;

function overview(document: BatchDocument): Markup {
  const { title, task, backend, rate, headings } = termsOf(document);
  const { createdAt, totalTasks, totalBackends, reps, costUsd, usage, status } = document;
  const size = `${plural(totalTasks, task)} × ${plural(totalBackends, backend)} × ${plural(reps, "rep")}`;
  const facts = [`${createdAt.slice(0, 16).replace("T", " ")} UTC`, status, size, plural(usage.totalTokens, "token")];
  const rows = backendsOf(document).map(
    (totals) => markup`<tr>${comparisonRow(totals).map((cell) => markup`<td>${cell}`)}`,
  );
  return markup`<h1>${title}</h1><p class="dim">${facts.join(" · ")} · cost ${formatCost(costUsd)}</p>
<table id="comparison"><thead><tr>${headings.map((heading) => markup`<th>${heading}`)}</thead>${rows}</table>
<div class="verdict">${conclusions(document).map((line) => markup`<p>${line}</p>`)}</div>
<h2>${rate} against cost</h2>${passRateAgainstCost(backendsOf(document))}`;
}

function grid(document: BatchDocument): Markup {
  const { backends, results } = document;
  const task = termsOf(document).task.replace(/^./, (first) => first.toUpperCase());
  const mark = ({ index, status }: BatchResult): Markup =>
    markup`<a class="mark ${status}" href="#result-${index}" title="${status}">${symbolOf(status)}</a>`;
  const rows = [...Map.groupBy(results, ({ taskId }) => taskId)].map(([taskId, own]) => {
    const cells = backends.map(({ id }) => markup`<td>${own.filter(({ backendId }) => backendId === id).map(mark)}`);
    return markup`<tr><th>${taskId}${cells}\n`;
  });
  return markup`<h2>${task}s</h2><table id="grid"><thead><tr><th>${task}${backends.map(({ id }) => markup`<th>${id}`)}</thead>${rows}</table>`;
}

async function transcriptOf(events: AsyncIterable<TurnEvent>): Promise<Markup> {
  const parts = new Map<string, { text: string; isTool: boolean }>();
  let size = 0;
  for await (const { event, data } of events) {
    if (event !== "message.part.updated") continue;
    const { part, delta = "" } = data;
    const before = parts.get(part.id)?.text ?? "";
    const text =
      part.type === "tool"
        ? `▸ ${part.tool} ${clip(JSON.stringify(part.state.input ?? {}))}\n${clip(part.state.output ?? "")}`.trimEnd()
        : before + delta;
    parts.set(part.id, { text, isTool: part.type === "tool" });
    size += text.length - before.length;
    if (size > MAX_PART_CHARACTERS) break;
  }
  const shown = [...parts.values()].map(({ text, isTool }) =>
    isTool ? markup`<pre>${text}</pre>` : markup`<p class="said">${text}</p>`,
  );
  const cut = size > MAX_PART_CHARACTERS && markup`<p class="dim">The rest is left out.</p>`;
  return markup`${shown.length > 0 && markup`<h3>Transcript</h3>`}${shown}${cut}`;
}

/** One part that is gone should not cost the whole report. */
const unreadable =
  (part: string) =>
  (thrown: unknown): Markup => {
    const error = TangleError.from(thrown);
    if (error.code === "CANCELLED") throw error;
    return markup`<p class="dim">The ${part} could not be read. ${error.summary}</p>`;
  };

const NAMED_TESTS = 20;

async function details(document: BatchDocument, result: BatchResult, evidence: Evidence | undefined): Promise<Markup> {
  const { index, status, error, verification, changes, durationMs, costUsd, usage } = result;
  const figures = [status, formatDuration(durationMs), `${formatCount(usage.totalTokens)} tokens`, formatCost(costUsd)];
  const { allResults, wholeDiff } = termsOf(document);
  const touched = verification?.protectedChanged.join(", ");
  const rest = evidence
    ? [
        changes?.files
          ? await diffOf(evidence.patch(result), `${wholeDiff} has the rest.`).catch(unreadable("diff"))
          : "No files changed.",
        await transcriptOf(evidence.transcript(result)).catch(unreadable("transcript")),
      ]
    : markup`<p class="dim">The page is full: ${allResults} has this one.</p>`;
  // A link to the inside of a closed <details> opens it.
  return markup`<details><summary><span class="mark ${status}">${symbolOf(status)}</span> ${executionLabel(result, document)}
<span class="dim">${figures.join(" · ")}</span></summary><div id="result-${index}">
${error && markup`<p class="said failed">${error}</p>`}
${touched && markup`<p>The agent changed protected files, which the check put back: ${touched}</p>`}
${result.notes?.map((note) => markup`<p>${note}</p>`)}
${verification && markup`<h3>Check: ${verification.command}</h3>${proofLines(verification, NAMED_TESTS).map((line) => markup`<p>${line}</p>`)}<pre>${verification.output.trim() || "No output."}</pre>`}${rest}</div></details>\n`;
}

export async function* htmlReport(document: BatchDocument, evidence: Evidence): AsyncGenerator<string> {
  yield markup`${pageHead(termsOf(document).title)}${overview(document)}${grid(document)}<h2>Results</h2>\n`.text;
  let size = 0;
  for (const result of document.results) {
    const { text } = await details(document, result, size < MAX_PAGE_CHARACTERS ? evidence : undefined);
    size += text.length;
    yield text;
  }
  yield "</html>\n";
}
