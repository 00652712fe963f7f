// The offline pages of a graph and of a run.

import { arrowTarget, type Box, describeBudget, describeCheck, outline } from "../../api/graph/outline.ts";
import {
  describeEnding,
  formatMoment,
  type GraphReport,
  runState,
  runTotals,
  VISIT_MARKS,
  type VisitReport,
  visitFacts,
} from "../../api/graph/report.ts";
import { messageOf } from "../../base/errors.ts";
import type { Graph } from "../../formats/graph/graph.ts";
import { diffOf, MAX_PAGE_CHARACTERS, MAX_PART_CHARACTERS, pageHead } from "../page.ts";
import { checkBlock, errorBlock } from "../parts/blocks.ts";
import { transcriptBlock } from "../parts/transcript.ts";
import { type Markup, markup } from "../text.ts";
import { type Progress, picture, progressOf } from "./picture.ts";

function nodeRows(boxes: Box[], scope = ""): Markup[] {
  return boxes.map(({ id, kind, path, starts, details, arrows, inner }) => {
    const routes = arrows.map(
      (arrow) =>
        markup`<p>${arrow.condition && `${arrow.condition} `}→ ${arrowTarget(arrow)} <span class="dim">${arrow.notes.join("; ")}</span></p>`,
    );
    return markup`<tr><th>${scope}${id}<td><span class="dim">${kind}${starts && ", start"}</span>${details.map((detail) => markup`<p>${detail}</p>`)}<td>${routes}\n${inner && nodeRows(inner, path)}`;
  });
}

/** Everything that the picture cuts short or leaves out. */
function definition({ check, budget }: Graph, boxes: Box[]): Markup {
  return markup`<h2>Nodes</h2><table id="nodes"><thead><tr><th>Node<th>What it is<th>Routes</thead>${nodeRows(boxes)}</table>
<p><span class="dim">Check</span> ${describeCheck(check)}<br><span class="dim">Budget</span> ${describeBudget(budget)}</p>`;
}

export function graphPage(name: string, graph: Graph): string {
  const boxes = outline(graph);
  return markup`${pageHead(name)}<h1>${name}</h1><p class="dim">${graph.describe}</p>
${picture(boxes)}${definition(graph, boxes)}</html>\n`.text;
}

/** Without `fromChangesId`, the patch is against the run's source. */
export type PatchReader = (changesId: string, fromChangesId?: string) => AsyncIterable<Uint8Array>;

function valueBlock(heading: string, value: unknown): Markup | undefined {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  if (!text || text === "{}") return undefined;
  const cut = text.length > MAX_PART_CHARACTERS && "… tangle graph inspect --json has the rest.";
  return markup`<h3>${heading}</h3><pre>${text.slice(0, MAX_PART_CHARACTERS)}${cut}</pre>`;
}

/** One diff that cannot be read does not cost the rest of the page. */
const diffBlock = (patch: AsyncIterable<Uint8Array>): Promise<Markup> =>
  diffOf(patch, "The rest is left out.").catch(
    (thrown) => markup`<p class="failed">The diff could not be read: ${messageOf(thrown)}</p>`,
  );

async function evidenceOf(visit: VisitReport, readPatch: PatchReader): Promise<Markup> {
  const { task, result, transcript = [], changesId, fromChangesId } = visit;
  return markup`${valueBlock("Task", task)}${valueBlock("Result", result)}
${transcriptBlock(transcript)}
${changesId && changesId !== fromChangesId && (await diffBlock(readPatch(changesId, fromChangesId)))}`;
}

function visitBlock(visit: VisitReport, progress: Progress, evidence: Markup): Markup {
  const { id, status, route, error } = visit;
  // A link to the inside of a closed <details> opens it.
  return markup`<details><summary><span class="mark ${status}">${VISIT_MARKS[status]}</span> ${id}${route && ` → ${route.to}`}
<span class="dim">${visitFacts(visit)}</span></summary><div id="${progress.anchorOf(visit)}">${error && errorBlock(error)}${evidence}</div></details>\n`;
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
    verification && checkBlock(verification),
    !!changes?.files.length && (await diffBlock(readPatch(changes.id))),
    ...(changes?.notes ?? []).map((note) => markup`<p>${note}</p>`),
  ];
  return markup`${parts.some(Boolean) && markup`<h2>Result</h2>`}${parts}`;
}

export async function* runPage(report: GraphReport, readPatch: PatchReader): AsyncGenerator<string> {
  const [boxes, progress] = [outline(report.graph), progressOf(report)];
  yield markup`${pageHead(`${report.name} ${report.runId}`)}${overview(report)}${picture(boxes, progress)}<h2>Visits</h2>\n`
    .text;
  const full = markup`<p class="dim">The page is full: tangle graph inspect --json has this one.</p>`;
  let size = 0;
  for (const visit of report.visits) {
    const evidence = size < MAX_PAGE_CHARACTERS ? await evidenceOf(visit, readPatch) : full;
    const { text } = visitBlock(visit, progress, evidence);
    size += text.length;
    yield text;
  }
  yield markup`${await resultOf(report, readPatch)}${definition(report.graph, boxes)}</html>\n`.text;
}
