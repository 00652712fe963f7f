// A flow as SVG. A map's flow is laid out alone, then placed as one box.

import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from "@dagrejs/dagre";
import { type Arrow, arrowTarget, type Box, markBreaks } from "../../api/graph/outline.ts";
import { type GraphReport, VISIT_MARKS, type VisitReport, visitState } from "../../api/graph/report.ts";
import { formatCount, plural } from "../../base/format.ts";
import { type Markup, markup, printable } from "../text.ts";

export interface Progress {
  visitsTo(box: Box): VisitReport[];
  timesTaken(box: Box, arrow: Arrow): number;
  /** The id of the element with the visit's details. */
  anchorOf(visit: VisitReport): string;
}

export function progressOf({ visits, traversals }: GraphReport): Progress {
  const places = new Map(visits.map((visit, index) => [visit, index]));
  const byPath = Map.groupBy(visits, ({ id }) => id.replace(/#\d+(\[\d+\])?(?=\/|$)/g, ""));
  const visitsTo = (box: Box): VisitReport[] => box.inner?.flatMap(visitsTo) ?? byPath.get(box.path) ?? [];
  return {
    visitsTo,
    anchorOf: (visit) => `visit-${places.get(visit)}`,
    timesTaken(box, { kind, edge }) {
      const own = visitsTo(box);
      if (kind === "collect") {
        const hasEnded = (visit: VisitReport): boolean => visit.status === "finished" || visit.status === "failed";
        const maps = Map.groupBy(own, ({ item }) => item?.replace(/\[\d+\]$/, ""));
        return [...maps.values()].filter((items) => items.every(hasEnded)).length;
      }
      // The report counts only the outermost flow's edges.
      return box.path === box.id ? (traversals[edge] ?? 0) : own.filter(({ route }) => route?.edge === edge).length;
    },
  };
}

/** Boxes and arrows. Past this, layout takes seconds and nobody can read the result. */
const MAX_PARTS = 400;
const CHARACTER_WIDTH = 7.3;
const LINE_HEIGHT = 16;
const PADDING = 10;
const WRAP_COLUMNS = 32;
const MAX_WRAPPED_LINES = 3;

interface Figure {
  width: number;
  height: number;
  /** Drawn from the origin. */
  body: Markup;
}

const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}\uff01-\uff60]/gu;
const columnsOf = (text: string): number => [...text].length + (text.match(WIDE)?.length ?? 0);

/** Breaks at spaces, and inside a word only if that is longer than a line. */
function wrap(text: string): string[] {
  const lines = [""];
  for (const word of text.split(" ")) {
    const last = lines.length - 1;
    if (lines[last] && columnsOf(`${lines[last]} ${word}`) > WRAP_COLUMNS) lines.push("");
    else if (lines[last]) lines[last] += " ";
    for (const character of word) {
      if (columnsOf(lines.at(-1) + character) > WRAP_COLUMNS) lines.push("");
      lines[lines.length - 1] += character;
    }
  }
  return lines;
}

function wrapped(text: string | undefined | false, look = ""): { text: string; look: string }[] {
  if (!text) return [];
  const flat = printable(markBreaks(text.slice(0, 1000))).replace(/\s+/g, " ");
  const lines = wrap(flat.trim());
  if (lines.length > MAX_WRAPPED_LINES) lines[MAX_WRAPPED_LINES - 1] += "…";
  return lines.slice(0, MAX_WRAPPED_LINES).map((line) => ({ text: line, look }));
}

function caption(lines: ReturnType<typeof wrapped>): Figure {
  const rows = lines.map(
    ({ text, look }, row) => markup`<text class="${look}" y="${row * LINE_HEIGHT + 12}">${text}</text>`,
  );
  const columns = Math.max(0, ...lines.map(({ text }) => columnsOf(text)));
  return { width: Math.ceil(columns * CHARACTER_WIDTH), height: lines.length * LINE_HEIGHT, body: markup`${rows}` };
}

const placed = ({ body }: Figure, x: number, y: number): Markup =>
  markup`<g transform="translate(${Math.round(x)} ${Math.round(y)})">${body}</g>`;

function framed(look: string, radius: number, heading: Figure, inside?: Figure): Figure {
  const width = Math.max(heading.width, inside?.width ?? 0) + 2 * PADDING;
  const height = heading.height + (inside?.height ?? 0) + 2 * PADDING;
  const body = markup`<g class="box ${look}"><rect width="${width}" height="${height}" rx="${radius}"/>
${placed(heading, PADDING, PADDING)}${inside && placed(inside, (width - inside.width) / 2, PADDING + heading.height)}</g>`;
  return { width, height, body };
}

/** The visit that says most about a node: one that is at work, else the last. */
const telling = (visits: VisitReport[]): VisitReport | undefined =>
  visits.findLast(({ status }) => status === "running" || status === "waiting") ?? visits.at(-1);

function boxFigure(box: Box, progress: Progress | undefined, idleLook: string): Figure {
  const { id, kind, details, inner } = box;
  const visits = progress?.visitsTo(box) ?? [];
  const latest = telling(visits);
  const state = latest && `${VISIT_MARKS[latest.status]} ${visitState(latest)} · ${plural(visits.length, "visit")}`;
  const heading = caption([
    ...wrapped(id, "name"),
    ...wrapped([kind, ...details.slice(0, 1)].join(" · "), "faint"),
    ...details.slice(1).flatMap((detail) => wrapped(detail, "faint")),
    ...wrapped(!inner && state),
  ]);
  if (inner) return framed(kind, 12, heading, flowFigure(inner, progress));
  const figure = framed(`${kind} ${latest?.status ?? idleLook}`, kind === "command" ? 0 : 8, heading);
  return latest ? { ...figure, body: markup`<a href="#${progress?.anchorOf(latest)}">${figure.body}</a>` } : figure;
}

/** Rounds each corner between the midpoints of its two sides. */
function curve(points: Point[]): string {
  const at = ({ x, y }: Point): string => `${x.toFixed(1)} ${y.toFixed(1)}`;
  const steps = points.map((point, index) => {
    const next = points[index + 1];
    if (index === 0 || !next) return `${index === 0 ? "M" : "L"}${at(point)}`;
    return `Q${at(point)} ${at({ x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 })}`;
  });
  return steps.join("");
}

/** dagre leaves room to the right of a node for its loop to itself, but its own points miss the node. */
function selfLoop({ x = 0, y = 0, width }: NodeLabel, label: EdgeLabel): Point[] {
  const [near, far] = [x + width / 2, (label.x ?? 0) - (label.width ?? 0) / 2 - 4];
  return [
    { x: near, y: y - 12 },
    { x: far, y: y - 16 },
    { x: far, y: y + 16 },
    { x: near, y: y + 12 },
  ];
}

function arrowCaption({ condition, notes }: Arrow, times: number): Figure {
  return caption([
    ...wrapped(condition),
    ...wrapped(notes.join("; "), "faint"),
    ...wrapped(times > 0 && `×${formatCount(times)}`, "name"),
  ]);
}

function flowFigure(boxes: Box[], progress: Progress | undefined): Figure {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({ nodesep: 36, ranksep: 44, edgesep: 24, marginx: 12, marginy: 12 });
  const figures: [NodeLabel, Figure][] = [];
  const lines: { place: EdgeLabel; label: Figure; look: string; from: number; to: number }[] = [];
  // Nodes go by number, which no id can collide with, and which tells a loop by its direction.
  const add = (figure: Figure): number => {
    const place = { width: figure.width, height: figure.height };
    graph.setNode(String(figures.length), place);
    return figures.push([place, figure]) - 1;
  };
  const connect = (from: number, to: number, label: Figure, look: string): void => {
    const place: EdgeLabel = { width: label.width, height: label.height, labelpos: "c" };
    graph.setEdge(String(Math.min(from, to)), String(Math.max(from, to)), place, String(lines.length));
    lines.push({ place, label, look: to <= from ? `${look} loop` : look, from, to });
  };

  const dot = markup`<g class="box start"><rect width="12" height="12" rx="6"/></g>`;
  const start = add({ width: 12, height: 12, body: dot });
  // A team's work is all in its root's visit, so a worker with no visits may well have worked.
  const isTeam = boxes.some(({ arrows }) => arrows.some(({ kind }) => kind === "delegate"));
  const idleLook = progress && !isTeam ? "unreached" : "";
  const numbers = new Map(boxes.map((box) => [box.id, add(boxFigure(box, progress, idleLook))]));
  for (const box of boxes) {
    const from = numbers.get(box.id) ?? start;
    if (box.starts) connect(start, from, caption([]), progress?.visitsTo(box).length ? "taken" : "");
    for (const arrow of box.arrows) {
      const times = progress?.timesTaken(box, arrow) ?? 0;
      const unreached = times === 0 ? idleLook : "";
      const targets = arrow.end
        ? [add(framed(`${arrow.end.kind} ${unreached}`, 18, caption(wrapped(arrowTarget(arrow)))))]
        : arrow.to.flatMap((id) => numbers.get(id) ?? []);
      for (const to of targets)
        connect(from, to, arrowCaption(arrow, times), `${arrow.kind} ${times ? "taken" : unreached}`);
    }
  }
  layout(graph);

  const centred = ({ x = 0, y = 0 }: Partial<Point>, figure: Figure): Markup =>
    placed(figure, x - figure.width / 2, y - figure.height / 2);
  const arrows = lines.map(({ place, label, look, from, to }) => {
    const points = (from === to ? selfLoop(graph.node(String(from)), place) : place.points) ?? [];
    const backed = { ...label, body: markup`<rect width="${label.width}" height="${label.height}"/>${label.body}` };
    return markup`<g class="arrow ${look}"><path d="${curve(to < from ? points.toReversed() : points)}"/>${label.height > 0 && centred(place, backed)}</g>\n`;
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, body: markup`${arrows}${figures.map(([place, figure]) => centred(place, figure))}` };
}

const partsOf = (boxes: Box[]): number =>
  boxes.reduce(
    (sum, { arrows, inner = [] }) => arrows.reduce((own, { to }) => own + (to.length || 2), sum + 1 + partsOf(inner)),
    0,
  );

export function picture(boxes: Box[], progress?: Progress): Markup {
  if (partsOf(boxes) > MAX_PARTS) {
    return markup`<p class="dim">This graph is too large for a picture. The table of nodes has every route.</p>`;
  }
  const { width, height, body } = flowFigure(boxes, progress);
  const heads = ["head", "taken-head"].map(
    (id) =>
      markup`<marker id="${id}" markerUnits="userSpaceOnUse" markerWidth="10" markerHeight="10" refX="9" refY="5" orient="auto"><path d="M0 0L10 5L0 10z"/></marker>`,
  );
  return markup`<div class="picture"><svg width="${Math.ceil(width)}" height="${Math.ceil(height)}" role="group" aria-label="The graph">${heads}${body}</svg></div>`;
}
