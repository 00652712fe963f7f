import { outline } from "../../api/graph/outline.ts";
import type { GraphReport, TranscriptLine, VisitReport } from "../../api/graph/report.ts";
import {
  describeEnding,
  formatMoment,
  runState,
  runTotals,
  VISIT_MARKS,
  visitFigures,
  visitNotes,
  visitState,
} from "../../api/graph/wording.ts";
import { messageOf, type WireError } from "../../base/errors.ts";
import { diffOf, MAX_PAGE_CHARACTERS, MAX_PART_CHARACTERS, pageHead } from "../page.ts";
import { type Markup, markup } from "../text.ts";
import { definition, GRAPH_STYLE } from "./graph-page.ts";
import { type Progress, picture, progressOf } from "./picture.ts";

/** Without `fromChangesId`, the patch is against the run's source. */
export type PatchReader = (changesId: string, fromChangesId?: string) => AsyncIterable<Uint8Array>;

function valueBlock(heading: string, value: unknown): Markup | undefined {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  if (!text || text === "{}") return undefined;
  const cut = text.length > MAX_PART_CHARACTERS && "… tangle graph inspect --json has the rest.";
  return markup`<h3>${heading}</h3><pre>${text.slice(0, MAX_PART_CHARACTERS)}${cut}</pre>`;
}

function errorBlock({ message, cause, nextStep, fix }: WireError): Markup {
  return markup`<p class="said failed">${message}${cause && ` — ${cause}`}</p>${nextStep && markup`<p>${nextStep}</p>`}${fix && markup`<pre>${fix}</pre>`}`;
}

function transcriptLine(line: TranscriptLine): Markup {
  if (line.type !== "tool") return markup`<p class="said ${line.type === "prompt" && "dim"}">${line.text}</p>`;
  return markup`<pre class="${line.failed && "failed"}">▸ ${line.tool} ${line.input}${line.output && `\n${line.output}`}</pre>`;
}

/** One diff that cannot be read does not cost the rest of the page. */
const diffBlock = (patch: AsyncIterable<Uint8Array>): Promise<Markup> =>
  diffOf(patch, "The rest is left out.").catch(
    (thrown) => markup`<p class="failed">The diff could not be read: ${messageOf(thrown)}</p>`,
  );

async function evidenceOf(visit: VisitReport, readPatch: PatchReader): Promise<Markup> {
  const { task, result, transcript = [], changesId, fromChangesId } = visit;
  return markup`${valueBlock("Task", task)}${valueBlock("Result", result)}
${transcript.length > 0 && markup`<h3>Transcript</h3>`}${transcript.map(transcriptLine)}
${changesId && changesId !== fromChangesId && (await diffBlock(readPatch(changesId, fromChangesId)))}`;
}

function visitBlock(visit: VisitReport, progress: Progress, evidence: Markup): Markup {
  const { id, status, seat, route, error } = visit;
  const facts = [visitState(visit), seat, ...visitFigures(visit), ...visitNotes(visit)].filter(Boolean);
  // A link to the inside of a closed <details> opens it.
  return markup`<details><summary><span class="mark ${status}">${VISIT_MARKS[status]}</span> ${id}${route && ` → ${route.to}`}
<span class="dim">${facts.join(" · ")}</span></summary><div id="${progress.anchorOf(visit)}">${error && errorBlock(error)}${evidence}</div></details>\n`;
}

function overview(report: GraphReport): Markup {
  const { name, runId, createdAt, ending, error, waitingAt } = report;
  const gates = waitingAt.map(
    ({ gate, question, choices }) => markup`<p>Waiting at ${gate}: ${question} (${choices.join(", ")})</p>`,
  );
  return markup`<h1>${name}</h1><p class="dim">${[runId, formatMoment(createdAt), ...runTotals(report)].join(" · ")}</p>
<div class="verdict"><p>${runState(report)}</p>${ending && markup`<p>${describeEnding(ending)}</p>`}${gates}${error && errorBlock(error)}</div>`;
}

async function resultOf({ output, verification, changes }: GraphReport, readPatch: PatchReader): Promise<Markup> {
  const parts = [
    valueBlock("Output", output),
    verification &&
      valueBlock(
        `Check ${verification.passed ? "passed" : "failed"}: ${verification.command}`,
        verification.output.trim() || "No output.",
      ),
    !!changes?.files.length && (await diffBlock(readPatch(changes.id))),
    ...(changes?.notes ?? []).map((note) => markup`<p>${note}</p>`),
  ];
  return markup`${parts.some(Boolean) && markup`<h2>Result</h2>`}${parts}`;
}

export async function* runPage(report: GraphReport, readPatch: PatchReader): AsyncGenerator<string> {
  const [boxes, progress] = [outline(report.graph), progressOf(report)];
  yield markup`${pageHead(`${report.name} ${report.runId}`, GRAPH_STYLE)}${overview(report)}${picture(boxes, progress)}<h2>Visits</h2>\n`
    .text;
  const full = markup`<p class="dim">The page is full: tangle graph inspect --json has this one.</p>`;
  let size = 0;
  for (const visit of report.visits) {
    const { text } = visitBlock(
      visit,
      progress,
      size < MAX_PAGE_CHARACTERS ? await evidenceOf(visit, readPatch) : full,
    );
    size += text.length;
    yield text;
  }
  yield markup`${await resultOf(report, readPatch)}${definition(report.graph, boxes)}</html>\n`.text;
}
