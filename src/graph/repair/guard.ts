// What a patch may not do. Graphs are compared with their parameters filled in, so that none can hide a change.
import type { Flow, Graph, GraphBudget, MapEdge } from "../../formats/graph/graph.ts";
import { indexOf } from "../run/flow-index.ts";
import { isAsStrict, type ResultsOf, type Test, testOf } from "./conditions.ts";
import { nodeFaults } from "./guard-nodes.ts";
import { bypasses, forgivesFailure, gateFaults, leniencies, testsOn } from "./guard-routes.ts";

/** What the run showed, which is all that can justify a change near the check. */
export interface Observed {
  resultsOf: ResultsOf;
  /** The node whose result had the wrong shape. */
  misshapen?: string;
}

const CAPS = ["maxIterations", "maxTokens", "maxUsd", "deadlineMs"] as const;
const NONE = Number.POSITIVE_INFINITY;

const checkedIn = ({ check }: Flow): Test[] => (check.when ?? []).map((match) => testOf(match));
const mapsOf = ({ edges }: Flow): MapEdge[] => edges.filter((edge) => edge.kind === "maps");

const raises = (name: string, old?: GraphBudget, patched?: GraphBudget): string[] =>
  CAPS.filter((cap) => (patched?.[cap] ?? NONE) > (old?.[cap] ?? NONE)).map((cap) => `It raises ${cap} of ${name}.`);

function checkFaults(old: Flow, patched: Flow, { resultsOf }: Observed): string[] {
  const { command } = old.check;
  const keepsCommand = !command || Bun.deepEquals(command, patched.check.command);
  if (keepsCommand && isAsStrict(checkedIn(old), checkedIn(patched), resultsOf)) return [];
  return ["It weakens the check. Only a pointer that found nothing may move, to the field that it plainly meant."];
}

function mapFaults(old: Flow, patched: Flow, observed: Observed): string[] {
  const maps = new Map(mapsOf(patched).map((edge) => [edge.from, edge]));
  const faults = mapsOf(old).flatMap((was) => {
    const name = `the map from ${was.from}`;
    const is = maps.get(was.from);
    maps.delete(was.from);
    if (!is || is.to !== was.to) return [`It removes ${name}, or changes what that runs.`];
    return [
      ...raises(`the itemBudget of ${name}`, was.itemBudget, is.itemBudget),
      ...(was.onItemFailure === "fail" && is.onItemFailure !== "fail" ? [`It lets items of ${name} fail.`] : []),
      ...(was.graph && is.graph
        ? flowFaults(was.graph, is.graph, observed).map((fault) => `In ${name}: ${fault}`)
        : []),
    ];
  });
  return [...faults, ...[...maps.keys()].map((from) => `It adds a map from ${from}.`)];
}

function flowFaults(old: Flow, patched: Flow, observed: Observed): string[] {
  const checked = Map.groupBy(checkedIn(old), ({ node }) => node);
  const routed = old.edges.flatMap((edge) => (edge.kind === "routes" ? testsOn(edge) : []));
  const tested = Map.groupBy([...checkedIn(old), ...routed], ({ node }) => node);
  const faults = [...checkFaults(old, patched, observed), ...mapFaults(old, patched, observed)];
  if (!old.entry || !patched.entry) {
    const team = ({ entry, edges, describe }: Flow): unknown => ({ entry, edges, describe });
    if (!Bun.deepEquals(team(old), team(patched))) faults.push("It changes how the work is delegated.");
  }
  for (const node of old.nodes) {
    const { id, kind } = node;
    const role = {
      tests: tested.get(id) ?? [],
      checked: checked.get(id) ?? [],
      isMisshapen: observed.misshapen === id,
    };
    const changed = nodeFaults(node, indexOf(patched).nodes.get(id), role);
    faults.push(...changed);
    if (changed.length > 0) continue;
    // A command that fails ends the run, so each one is a test of sorts.
    if (kind !== "agent" || tested.has(id)) faults.push(...bypasses(old, patched, id));
    // Wherever the routes take a verdict that the check reads, the check still has the last word.
    const decided = role.checked.flatMap(({ exists, pointer }) => (exists === undefined ? pointer : []));
    const hasLastWord = decided.length > 0 && role.tests.every(({ pointer }) => decided.includes(pointer));
    if (kind === "gate") faults.push(...gateFaults(old, patched, id));
    else if (!hasLastWord) faults.push(...leniencies(old, patched, id, observed.resultsOf));
    if (kind === "command" && !decided.includes("/ok") && forgivesFailure(patched, id) && !forgivesFailure(old, id))
      faults.push(`It lets the run finish when the command ${id} fails.`);
    const [was, is] = [old, patched].map(({ entry }) => entry?.find((start) => start.node === id)?.task ?? {});
    if (tested.has(id) && !Bun.deepEquals(was, is)) faults.push(`It changes the task of ${id}, a judge.`);
  }
  const added = patched.nodes.filter(({ id, kind }) => kind === "command" && !indexOf(old).nodes.has(id));
  return [...faults, ...added.map(({ id }) => `It adds the command ${id}. A new node must be an agent or a gate.`)];
}

/** One sentence for each rule that the patch breaks. */
export const patchFaults = (old: Graph, patched: Graph, observed: Observed): string[] => [
  ...raises("the budget", old.budget, patched.budget),
  ...flowFaults(old, patched, observed),
];
