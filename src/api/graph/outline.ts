// A flow as boxes and labelled arrows in reading order, which the terminal and the page both draw.

import { formatCost, formatCount, formatDuration, plural } from "../../base/format.ts";
import {
  collectsFailures,
  DEFAULT_TRAVERSALS,
  type Flow,
  type GraphBudget,
  type GraphCheck,
  type GraphEdge,
  type GraphNode,
  type MapEdge,
  type RouteEdge,
  rootOf,
  targetsOf,
} from "../../formats/graph/graph.ts";
import { describeMatch } from "../../formats/graph/match.ts";
import { finishingOrder } from "../../formats/graph/path-rules.ts";
import { describeSeat } from "../../formats/graph/seat.ts";
import { someOf } from "../some-of.ts";

export interface Arrow {
  /** Its edge's place in `edges`. */
  edge: number;
  /** A `collect` brings a map's results to its join. */
  kind: "route" | "fork" | "join" | "map" | "collect" | "delegate" | "analyze";
  /** Empty when it has an `end`. */
  to: string[];
  end?: { kind: "stop" | "finish"; reason: string };
  condition?: string;
  notes: string[];
}

export interface Box {
  id: string;
  kind: GraphNode["kind"] | "flow";
  /** What its visits' ids are without their numbers, such as `split/review`. */
  path: string;
  starts: boolean;
  details: string[];
  arrows: Arrow[];
  /** The flow that a map runs for each item. */
  inner?: Box[];
}

/** On one line, a script's lines would otherwise read as one command. */
export const markBreaks = (text: string): string => text.trim().replaceAll("\n", " ↵ ");

export function describeBudget({ maxIterations, maxTokens, maxUsd, deadlineMs }: GraphBudget): string {
  const limits: string[] = [];
  if (maxIterations !== undefined) limits.push(plural(maxIterations, "agent visit"));
  if (maxTokens !== undefined) limits.push(plural(maxTokens, "token"));
  if (maxUsd !== undefined) limits.push(formatCost(maxUsd));
  if (deadlineMs !== undefined) limits.push(formatDuration(deadlineMs));
  return limits.join(", ") || "no cap";
}

export function describeCheck({ describe, when = [], command }: GraphCheck): string {
  const tests = [...when.map(describeMatch), ...(command ? [`$ ${command.command}`] : [])].join(" and ");
  return describe && tests ? `${describe} (${tests})` : (describe ?? tests);
}

/** The lines under a box's name. */
function nodeDetails(node: GraphNode | Flow): string[] {
  if (!("kind" in node)) return [describeCheck(node.check)].flatMap((check) => (check ? `check: ${check}` : []));
  if (node.kind === "gate") return [node.question, `choices: ${node.choices.join(", ")}`];
  const limit = node.timeoutMs === undefined ? [] : [`within ${formatDuration(node.timeoutMs)}`];
  if (node.kind === "command") {
    const kept = node.check?.outputs ? [`keeps ${someOf(node.check.outputs.paths)}`] : [];
    return [`${node.check ? "check: " : ""}$ ${node.run}`, ...kept, ...limit];
  }
  const profiled = [node.profile?.harness, node.profile?.model?.default].filter(Boolean).join("/");
  const seat = node.seats?.map(describeSeat).join(", else ") || profiled || "default seat";
  return [seat, ...(node.needs?.length ? [`needs ${node.needs.join(", ")}`] : []), ...limit];
}

type Link = [from: string, arrow: Omit<Arrow, "edge">];

const present = (notes: (string | false | undefined)[]): string[] => notes.flatMap((note) => note || []);
const cap = (times: number | undefined): string | false => times !== undefined && `at most ${plural(times, "time")}`;
const itemOf = ({ to, from }: MapEdge): string => to ?? `each item of ${from}`;

function routeLinks(edge: RouteEdge, hasAlternatives: boolean): Link[] {
  const { from, to: target, when, evidence, maxTraversals, continuity, files } = edge;
  const to = targetsOf(edge);
  const arrow: Link[1] = {
    kind: from.length > 1 ? "join" : to.length > 1 ? "fork" : "route",
    to,
    condition: when?.length ? `if ${when.map(describeMatch).join(" and ")}` : hasAlternatives ? "otherwise" : undefined,
    notes: present([
      from.length > 1 && `join of ${someOf(from)}`,
      to.length > 1 && "fork",
      cap(maxTraversals),
      continuity === "resume" && "same conversation",
      files === "pick" && "picks one's files",
      !!evidence?.length && `sees ${someOf(evidence)}`,
    ]),
  };
  if ("stop" in target) arrow.end = { kind: "stop", reason: target.stop };
  if ("finish" in target) arrow.end = { kind: "finish", reason: target.finish };
  return from.map((source) => [source, arrow]);
}

function mapLinks(edge: MapEdge): Link[] {
  const { from, pointer, join, maxItems, concurrency, itemBudget, files } = edge;
  const spreading = present([
    `at most ${plural(maxItems, "item")}`,
    `${formatCount(concurrency)} at a time`,
    itemBudget && `each within ${describeBudget(itemBudget)}`,
  ]);
  const collecting = present([
    "after every item",
    collectsFailures(edge) && "failures too",
    files === "pick" && "picks one's files",
  ]);
  return [
    [from, { kind: "map", to: [itemOf(edge)], condition: `map over ${pointer || "the result"}`, notes: spreading }],
    [itemOf(edge), { kind: "collect", to: [join], notes: collecting }],
  ];
}

function linksOf(edge: GraphEdge, boxes: ReadonlyMap<string, Box>): Link[] {
  if (edge.kind === "maps") return mapLinks(edge);
  if (edge.kind === "routes") return routeLinks(edge, !!boxes.get(edge.from[0] ?? "")?.arrows.length);
  const notes = present([
    cap(edge.maxTraversals),
    "continuity" in edge && edge.continuity === "resume" && "same conversation",
  ]);
  if (edge.kind === "delegates")
    return [[edge.from, { kind: "delegate", to: [edge.to], condition: "delegates", notes }]];
  const { analyst, over, to } = edge;
  return [
    ...over.map((worker): Link => [worker, { kind: "analyze", to: [analyst], condition: "is analyzed", notes: [] }]),
    [analyst, { kind: "analyze", to: [to], condition: "reports", notes }],
  ];
}

/** Reverse postorder, in which only loops point backwards. What nothing leads to comes last. */
function readingOrder(boxes: ReadonlyMap<string, Box>, roots: string[]): Box[] {
  const lastFirst = (ids: string[]): Box[] => ids.flatMap((id) => boxes.get(id) ?? []).reverse();
  const finished = finishingOrder(lastFirst(roots), ({ arrows }) => lastFirst(arrows.flatMap(({ to }) => to)));
  return [...new Set([...finished.reverse(), ...boxes.values()])];
}

export function outline(flow: Flow, scope = ""): Box[] {
  const roots = new Set(flow.entry?.map(({ node }) => node) ?? [rootOf(flow)]);
  const boxes = new Map<string, Box>();
  for (const node of flow.nodes) {
    const { id, kind } = node;
    boxes.set(id, { id, kind, path: scope + id, starts: roots.has(id), details: nodeDetails(node), arrows: [] });
  }
  for (const [index, edge] of flow.edges.entries()) {
    if (edge.kind === "maps") {
      const [id, path] = [itemOf(edge), `${scope}${edge.from}/`];
      const worker = boxes.get(id);
      if (edge.graph) {
        const inner = outline(edge.graph, path);
        boxes.set(id, { id, kind: "flow", path, starts: false, details: nodeDetails(edge.graph), arrows: [], inner });
      } else if (worker) worker.path = path + id;
    }
    for (const [from, arrow] of linksOf(edge, boxes)) boxes.get(from)?.arrows.push({ ...arrow, edge: index });
  }
  const ordered = readingOrder(boxes, [...roots]);
  const drawn = new Set<string>();
  for (const { id, arrows } of ordered) {
    drawn.add(id);
    for (const arrow of arrows) {
      const edge = flow.edges[arrow.edge];
      if (edge?.kind !== "routes" || !arrow.to.some((target) => drawn.has(target))) continue;
      arrow.notes = present(["loop", edge.maxTraversals === undefined && cap(DEFAULT_TRAVERSALS), ...arrow.notes]);
    }
  }
  return ordered;
}

export const arrowTarget = ({ to, end }: Arrow): string => (end ? `${end.kind}: ${end.reason}` : someOf(to));
