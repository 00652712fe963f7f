import { arrowTarget, type Box, outline } from "../../api/graph/outline.ts";
import { describeBudget, describeCheck } from "../../api/graph/wording.ts";
import type { Graph } from "../../formats/graph/graph.ts";
import { pageHead } from "../page.ts";
import { type Markup, markup } from "../text.ts";
import { picture } from "./picture.ts";
import { GRAPH_STYLE } from "./style.ts";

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
