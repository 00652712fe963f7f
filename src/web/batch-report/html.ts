import type { BatchDocument, BatchResult } from "../../api/batch/result.ts";
import { executionLabel, termsOf } from "../../api/batch/wording.ts";
import { formatMoment } from "../../api/graph/report.ts";
import type { TurnEvent } from "../../api/prompt.ts";
import { TangleError } from "../../base/errors.ts";
import { formatCost, formatCount, formatDuration, plural } from "../../base/format.ts";
import { diffOf, MAX_PAGE_CHARACTERS, MAX_PART_CHARACTERS, pageHead } from "../page.ts";
import { checkBlock } from "../parts/blocks.ts";
import { Transcript, transcriptBlock } from "../parts/transcript.ts";
import { type Markup, markup } from "../text.ts";
import { chartOf, comparison, grid, sizeOf, symbolOf } from "./summary.ts";

const MAX_TOOL_CHARACTERS = 4000;

export interface Evidence {
  patch(result: BatchResult): AsyncIterable<Uint8Array>;
  transcript(result: BatchResult): AsyncIterable<TurnEvent>;
}

async function transcriptOf(events: AsyncIterable<TurnEvent>): Promise<Markup> {
  const transcript = new Transcript(MAX_TOOL_CHARACTERS);
  for await (const event of events) {
    transcript.add(event);
    if (transcript.size > MAX_PART_CHARACTERS) break;
  }
  const cut = transcript.size > MAX_PART_CHARACTERS && markup`<p class="dim">The rest is left out.</p>`;
  return markup`${transcriptBlock(transcript.lines.filter((line) => line.type !== "note"))}${cut}`;
}

/** One part that is gone should not cost the whole report. */
const unreadable =
  (part: string) =>
  (thrown: unknown): Markup => {
    const error = TangleError.from(thrown);
    if (error.code === "CANCELLED") throw error;
    return markup`<p class="dim">The ${part} could not be read. ${error.summary}</p>`;
  };

async function details(document: BatchDocument, result: BatchResult, evidence: Evidence | undefined): Promise<Markup> {
  const { index, status, error, verification, changes, durationMs, costUsd, usage } = result;
  const figures = [status, formatDuration(durationMs), `${formatCount(usage.totalTokens)} tokens`, formatCost(costUsd)];
  const { allResults, wholeDiff } = termsOf(document);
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
${result.notes?.map((note) => markup`<p>${note}</p>`)}
${verification && checkBlock(verification)}${rest}</div></details>\n`;
}

export async function* htmlReport(document: BatchDocument, evidence: Evidence): AsyncGenerator<string> {
  const { title } = termsOf(document);
  const { createdAt, status, usage, costUsd } = document;
  const facts = [formatMoment(createdAt), status, sizeOf(document), plural(usage.totalTokens, "token")];
  yield markup`${pageHead(title)}<h1>${title}</h1><p class="dim">${facts.join(" · ")} · cost ${formatCost(costUsd)}</p>
${comparison(document)}${chartOf(document)}${grid(document, ({ index }) => `#result-${index}`)}<h2>Results</h2>\n`.text;
  let size = 0;
  for (const result of document.results) {
    const { text } = await details(document, result, size < MAX_PAGE_CHARACTERS ? evidence : undefined);
    size += text.length;
    yield text;
  }
  yield "</html>\n";
}
