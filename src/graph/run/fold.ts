import type { LogEntry } from "../../api/run.ts";
import { TangleError } from "../../base/errors.ts";
import type { Entry, GraphEvent } from "./entries.ts";
import { RunState } from "./state.ts";
import type { Visit } from "./visit.ts";

export const entryOf = (logged: LogEntry<GraphEvent>): Entry | undefined =>
  logged.event === "graph" ? { ...logged.data, at: logged.at } : undefined;

export const entriesIn = (log: Iterable<LogEntry<GraphEvent>>): Entry[] =>
  [...log].flatMap((logged) => entryOf(logged) ?? []);

export function foldRun(id: string, entries: Entry[]): RunState {
  const [first] = entries;
  if (first?.type !== "started") {
    throw new TangleError("INVALID_STATE", `Run ${id} was ended before it began`, {
      nextStep: "Delete it, and run the graph again.",
      fix: `tangle graph delete ${id}`,
    });
  }
  const state = new RunState(id, first.baseId, first.plan);
  for (const entry of entries) state.apply(entry);
  return state;
}

/** `name` is a visit's id, or a node for the latest visit to it. */
export function findVisit({ walk, id }: RunState, name: string): Visit {
  const visits = [...walk.visits.values()];
  const found = walk.visits.get(name) ?? visits.findLast(({ node }) => node.id === name);
  if (found) return found;
  const reached = [...new Set(visits.map(({ node }) => node.id))];
  throw new TangleError("USAGE", `Run ${id} did not reach ${name}`, {
    cause: `it reached ${reached.slice(0, 20).join(", ")}`,
    nextStep: "Name a node, or one visit to it as in review#2.",
    fix: `tangle graph inspect ${id}`,
  });
}
