// What can be said of a run without a model.
import type { NodeCost, RunFacts, StalledLoop } from "../../../../api/graph/findings.ts";
import type { GraphReport, VisitReport } from "../../../../api/graph/report.ts";
import { type Cost, noCost, sumCosts } from "../../../../api/usage.ts";
import { valueAt } from "../../../../formats/graph/match.ts";

const costOf = (visits: VisitReport[]): Cost => visits.reduce<Cost>(sumCosts, noCost());

/** Visits come after those that led to them, so one pass finds the longest chain to each. */
function criticalPath(visits: VisitReport[]): RunFacts["criticalPath"] {
  interface Chain {
    id: string;
    durationMs: number;
    totalMs: number;
    before?: Chain;
  }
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
  kind === "command" && valueAt(result, "/ok") === false ? valueAt(result, "/exitCode") : result;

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
