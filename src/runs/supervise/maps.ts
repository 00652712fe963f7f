// What a team's maps do next. It follows from the log, so a kill loses no item and repeats none. No I/O.

import type { Mapped, Worker } from "../../api/supervisor-log.ts";
import { hasTaskLeft, isAtWork, type TeamMap, type TeamWithRoles } from "./roles.ts";

const MAX_RUNNING_ITEMS = 32;

export const NO_BUDGET = "too little budget is left";

/** For one map over one result: a worker to start, or why there will be no more. */
export type MapStep = { key: string; map: TeamMap; source: Worker } & (
  | { mapped: Mapped; text: string }
  | { refusal: string }
);

const keyOf = ({ map, source }: Mapped): string => `map.${map}.${source}`;

export const causeOf = (mapped: Mapped): string => `${keyOf(mapped)}.${mapped.index ?? "join"}`;

/** The budget of an item that has one of its own. */
export function itemBudgetId({ id, roles }: TeamWithRoles & { id: string }, mapped?: Mapped): string | undefined {
  return mapped?.index !== undefined && roles?.maps[mapped.map]?.budget ? `${id}.${causeOf(mapped)}` : undefined;
}

/** It was stopped by the run's own budget or ending, which is no failure of its own. */
const wasCutShort = (worker: Worker, { budget }: TeamMap): boolean =>
  worker.status === "budget_exhausted"
    ? !budget || worker.mapped?.index === undefined
    : worker.status === "interrupted" && !isAtWork(worker);

function nextOf(
  map: TeamMap,
  { worker: source, answer }: TeamWithRoles["results"][number],
  started: Worker[],
): { index?: number; text: string } | { refusal: string } | undefined {
  // Once the run has ended and taken its sandbox, one that was cut short starts again.
  const members = started.filter((worker) => worker.sandboxId || !wasCutShort(worker, map));
  const byIndex = new Map(members.map((worker) => [worker.mapped?.index, worker]));
  if (byIndex.has(undefined)) return undefined;
  const items = map.itemsIn(answer);
  if (typeof items === "string") return { refusal: items };

  const running = members.filter(isAtWork).length;
  const failed = members.find((worker) => !isAtWork(worker) && worker.status !== "merged");
  const isStarved = members.some((worker) => wasCutShort(worker, map));
  if (failed && (isStarved || !map.collects)) {
    const refusal = isStarved ? NO_BUDGET : `item ${failed.mapped?.index} failed: ${failed.message || failed.status}`;
    return running > 0 ? undefined : { refusal };
  }
  const index = items.findIndex((_, at) => !byIndex.has(at));
  if (running >= (index < 0 ? 1 : Math.min(map.concurrency, MAX_RUNNING_ITEMS))) return undefined;
  if (index >= 0) return { index, text: map.itemText(items[index], index) };
  const ended = items.map((_, at) => {
    const { status, message } = byIndex.get(at) as Worker;
    return status === "merged" ? { answer: message } : { reason: message || status };
  });
  return { text: map.joinText(source.workerId, items, ended) };
}

/** The next step of each map that has one. Each is worked out once the one before has been carried out. */
export function* mapSteps(run: TeamWithRoles): Generator<MapStep> {
  for (const [place, map] of (run.roles?.maps ?? []).entries()) {
    for (const [at, result] of run.results.entries()) {
      const key = keyOf({ map: place, source: at });
      if (run.ending || result.worker.role !== map.from || run.refusedMaps.has(key)) continue;
      const started = [...run.workers.values()].filter(({ mapped }) => mapped && keyOf(mapped) === key);
      const next = nextOf(map, result, started);
      const step = { key, map, source: result.worker };
      if (!next) continue;
      if ("refusal" in next) yield { ...step, ...next };
      else if (hasTaskLeft(run))
        yield { ...step, text: next.text, mapped: { map: place, source: at, index: next.index } };
      else if (!started.some(isAtWork)) yield { ...step, refusal: NO_BUDGET };
    }
  }
}
