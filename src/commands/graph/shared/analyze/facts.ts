// What can be said of a run without a model.

import {
  describeEnding,
  type Ending,
  type GraphReport,
  type RunStatus,
  spelledCost,
  type VisitReport,
} from "../../../../api/graph/report.ts";
import { type Cost, noCost, sumCosts } from "../../../../api/usage.ts";
import { brief, columns, fields, formatCount, formatDuration, plural } from "../../../../cli/format.ts";
import type { Style } from "../../../../cli/terminal.ts";
import { valueAt } from "../../../../formats/graph/match.ts";

export interface NodeCost extends Cost {
  node: string;
  visits: number;
  durationMs: number;
}

/** Laps that came back to a node with nothing to show. The cost is that of every visit on those laps. */
export interface StalledLoop extends Cost {
  node: string;
  /** Each left the same files as the visit to that node before, and gave the same result or failed in the same way. */
  visits: string[];
}

export interface RunFacts extends Cost {
  status: RunStatus;
  ending?: Ending;
  durationMs: number;
  /** The chain of visits, each waiting for the one before, that took longest. */
  criticalPath: { durationMs: number; visits: { id: string; durationMs: number }[] };
  /** Dearest first. */
  costByNode: NodeCost[];
  stalledLoops: StalledLoop[];
}

const costOf = (visits: VisitReport[]): Cost => visits.reduce<Cost>(sumCosts, noCost());

/** Visits come after those that led to them, so one pass finds the longest chain to each. */
function criticalPath(visits: VisitReport[]): RunFacts["criticalPath"] {
  type Chain = { id: string; durationMs: number; totalMs: number; before?: Chain };
  const chains = new Map<string, Chain>();
  const longer = (best: Chain | undefined, next: Chain | undefined): Chain | undefined =>
    next && next.totalMs >= (best?.totalMs ?? 0) ? next : best;
  for (const { id, after, durationMs } of visits) {
    const before = after.map((earlier) => chains.get(earlier)).reduce(longer, undefined);
    chains.set(id, { id, durationMs, totalMs: durationMs + (before?.totalMs ?? 0), before });
  }
  const last = [...chains.values()].reduce(longer, undefined);
  const path = [];
  for (let link = last; link; link = link.before) path.push({ id: link.id, durationMs: link.durationMs });
  return { durationMs: last?.totalMs ?? 0, visits: path.reverse() };
}

function costByNode(visits: VisitReport[]): NodeCost[] {
  return [...Map.groupBy(visits, ({ node }) => node)]
    .map(([node, own]) => {
      const durationMs = own.reduce((total, visit) => total + visit.durationMs, 0);
      return { node, visits: own.length, durationMs, ...costOf(own) };
    })
    .sort(
      (a, b) =>
        (b.costUsd ?? Number.MAX_VALUE) - (a.costUsd ?? Number.MAX_VALUE) ||
        b.usage.totalTokens - a.usage.totalTokens ||
        b.durationMs - a.durationMs,
    );
}

/** A failing command's output has times in it, so only its exit code is compared. */
const gistOf = ({ kind, result }: VisitReport): unknown =>
  kind === "command" && (valueAt(result, "/ok") ?? valueAt(result, "/pass")) === false
    ? valueAt(result, "/exitCode")
    : result;

function stalledLoops(visits: VisitReport[]): StalledLoop[] {
  const places = new Map(visits.map(({ id }, place) => [id, place]));
  function lap(from: VisitReport, to: VisitReport): VisitReport[] {
    const found = new Set([to]);
    for (const { after } of found)
      for (const place of after.map((id) => places.get(id) ?? -1))
        if (place > (places.get(from.id) as number)) found.add(visits[place] as VisitReport);
    return [...found];
  }
  const finished = visits.filter(({ status }) => status === "finished");
  const byNode = Map.groupBy(finished, ({ item = "", node }) => `${item}/${node}`);
  return [...byNode.values()].flatMap((own) => {
    const idle = own.flatMap((visit, index) => {
      const last = own[index - 1];
      const isSame = last && last.changesId === visit.changesId && Bun.deepEquals(gistOf(last), gistOf(visit));
      return isSame ? [{ visit, lap: lap(last, visit) }] : [];
    });
    const [first] = idle;
    if (!first) return [];
    const cost = costOf([...new Set(idle.flatMap(({ lap }) => lap))]);
    return [{ node: first.visit.node, visits: idle.map(({ visit }) => visit.id), ...cost }];
  });
}

export function factsOf({ status, ending, durationMs, usage, costUsd, visits }: GraphReport): RunFacts {
  const begun = visits.filter((visit) => visit.attempts > 0 || visit.status === "finished");
  return {
    ...{ status, ending, durationMs, usage, costUsd },
    criticalPath: criticalPath(begun),
    costByNode: costByNode(begun),
    stalledLoops: stalledLoops(begun),
  };
}

const LISTED = 15;

export const spend = ({ usage, costUsd }: Cost): string =>
  `${plural(usage.totalTokens, "token")}, ${spelledCost(costUsd)}`;

export function section(title: string, rows: string[][], { bold, dim }: Style): string {
  const more = rows.length > LISTED ? dim(`  … and ${formatCount(rows.length - LISTED)} more`) : "";
  return [bold(title), columns(rows.slice(0, LISTED), "  ") || dim("  None"), more].filter(Boolean).join("\n");
}

export function factsText(facts: RunFacts, style: Style): string {
  const { status, ending, durationMs, criticalPath, costByNode, stalledLoops } = facts;
  const head = {
    Status: status,
    Ending: ending && brief(describeEnding(ending), 400),
    Total: `${formatDuration(durationMs)}, ${spend(facts)}`,
  };
  const row = (name: string, ...cells: string[]): string[] => [brief(name, 48), ...cells];
  const path = criticalPath.visits.map(({ id, durationMs }) => row(id, formatDuration(durationMs)));
  const costs = costByNode.map((cost) =>
    row(cost.node, plural(cost.visits, "visit"), formatDuration(cost.durationMs), spend(cost)),
  );
  const loops = stalledLoops.map(({ node, visits, ...cost }) =>
    row(node, plural(visits.length, "lap"), spend(cost), brief(visits.join(", "), 60)),
  );
  return [
    fields(head, style.dim),
    section(`Critical path (${formatDuration(criticalPath.durationMs)})`, path, style),
    section("Cost by node", costs, style),
    section("Loops that made no progress", loops, style),
  ].join("\n\n");
}
