// A graph's page, and the parts that a run's page shares with it.

import { arrowTarget, type Box, outline } from "../../api/graph/outline.ts";
import { describeBudget, describeCheck } from "../../api/graph/wording.ts";
import type { Graph } from "../../formats/graph/graph.ts";
import { pageHead } from "../page.ts";
import { type Markup, markup } from "../text.ts";
import { picture } from "./picture.ts";

export const GRAPH_STYLE = `
:root { --busy: light-dark(#0969da, #58a6ff) }
h1, summary, p { overflow-wrap: anywhere } td, th { vertical-align: top } td p { margin: 0; white-space: pre-wrap }
.picture { overflow-x: auto; margin: 1.5rem 0 }
.picture svg { display: block; margin: auto; max-width: none; font: 12px ui-monospace, Menlo, Consolas, monospace }
.picture text { fill: CanvasText; white-space: pre } .picture .faint { fill: var(--dim) }
.box { color: var(--dim) } .box > rect { stroke: currentColor; stroke-width: 1.5; fill: color-mix(in srgb, currentColor 9%, Canvas) }
.box.flow > rect { fill: none; stroke-dasharray: 6 4 } .box.start > rect { fill: currentColor }
.box.finish, .box.finished, .mark.finished { color: var(--good) } .box.stop, .box.failed { color: var(--bad) }
.box.gate, .box.waiting, .box.interrupted { color: var(--odd) } .box.running, .mark.running { color: var(--busy) }
.box.gate.finished { color: var(--good) } .unreached { opacity: .7 }
.arrow path { fill: none; stroke: var(--dim); stroke-width: 1.3; marker-end: url(#head) } #head { fill: var(--dim) }
.arrow.loop path, .arrow.delegate path, .arrow.analyze path { stroke-dasharray: 6 4 }
.arrow.taken path { stroke: var(--busy); stroke-width: 2.4; marker-end: url(#taken-head) } #taken-head { fill: var(--busy) }
.arrow rect { fill: Canvas } .arrow.taken .name { fill: var(--busy) }
`;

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
export function definition({ check, budget }: Graph, boxes: Box[]): Markup {
  return markup`<h2>Nodes</h2><table id="nodes"><thead><tr><th>Node<th>What it is<th>Routes</thead>${nodeRows(boxes)}</table>
<p><span class="dim">Check</span> ${describeCheck(check)}<br><span class="dim">Budget</span> ${describeBudget(budget)}</p>`;
}

export function graphPage(name: string, graph: Graph): string {
  const boxes = outline(graph);
  return markup`${pageHead(name, GRAPH_STYLE)}<h1>${name}</h1><p class="dim">${graph.describe}</p>
${picture(boxes)}${definition(graph, boxes)}</html>\n`.text;
}
