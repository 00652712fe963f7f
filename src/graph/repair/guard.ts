// What a patch may not do. Graphs are compared with their parameters filled in, so that none can hide a change.

import {
  type AgentNode,
  checkedIn,
  collectsFailures,
  type Flow,
  type Graph,
  type GraphBudget,
  type GraphNode,
  indexOf,
  isCheckNode,
  type MapEdge,
} from "../../formats/graph/graph.ts";
import type { Test } from "../../formats/graph/match.ts";
import { isObject } from "../../formats/profile/shapes.ts";
import {
  bypasses,
  forgivesFailure,
  gateFaults,
  isAsStrict,
  leniencies,
  type ResultsOf,
  testsOn,
  wantedBy,
} from "./guard-routes.ts";

export interface NodeRole {
  /** What the check and the routes ask of its result. A node with any is a judge. */
  tests: Test[];
  /** Those of them that are the check's. */
  checked: Test[];
  /** The run failed on the shape of its result. */
  isMisshapen: boolean;
}

const SHAPE_KEYWORDS = ["type", "required", "additionalProperties"];

/** The first new keyword of a schema that could steer the answer. `wanted` are the answers that pass the check. */
function steeringKeyword(before: unknown, after: unknown, wanted: unknown[]): string | undefined {
  const was = isObject(before) ? before : {};
  const steers = ([keyword, value]: [string, unknown]): string | undefined => {
    if (Bun.deepEquals(was[keyword], value) || (SHAPE_KEYWORDS.includes(keyword) && !isObject(value))) return undefined;
    if (keyword === "items") return steeringKeyword(was.items, value, wanted);
    if (keyword === "properties" && isObject(value)) {
      const known = isObject(was.properties) ? was.properties : {};
      return Object.keys(value)
        .map((name) => steeringKeyword(known[name], value[name], wanted))
        .find(Boolean);
    }
    if (keyword !== "enum" || !Array.isArray(value)) return keyword;
    const keepsOld = !Array.isArray(was.enum) || was.enum.every((option) => value.includes(option));
    return keepsOld && new Set(value).size > 1 && value.some((option) => !wanted.includes(option))
      ? undefined
      : keyword;
  };
  return Object.entries(isObject(after) ? after : {})
    .map(steers)
    .find(Boolean);
}

function judgeFaults(old: AgentNode, patched: AgentNode, { tests, checked, isMisshapen }: NodeRole): string[] {
  const { id } = old;
  const faults: string[] = [];
  const keyword = steeringKeyword(old.output, patched.output, checked.flatMap(wantedBy));
  if (keyword)
    faults.push(
      `Its "${keyword}" in the output of ${id}, a judge, could steer the verdict. Add only type, properties, items, required, and an enum that keeps the old values and lets ${id} refuse.`,
    );
  const { appendSystemPrompt: was = "", ...restWas } = old.profile?.prompt ?? {};
  const { appendSystemPrompt: is = "", ...restIs } = patched.profile?.prompt ?? {};
  const [before = "", after = ""] = [was, is].map((text) => text.replace(/\s+/g, " ").trim());
  const allowed = isMisshapen ? " Only add to the end of appendSystemPrompt." : "";
  if (!Bun.deepEquals(restWas, restIs) || !after.startsWith(before) || (after !== before && !isMisshapen))
    return [...faults, `It changes the instructions of ${id}, a judge.${allowed}`];
  const added = after.slice(before.length).toLowerCase();
  const named = tests.flatMap(wantedBy).find((value) => value !== "" && added.includes(String(value).toLowerCase()));
  if (named !== undefined)
    faults.push(
      `It tells ${id}, a judge, of the answer ${JSON.stringify(named)}. List its answers in an enum in its output.`,
    );
  return faults;
}

function nodeFaults(old: GraphNode, patched: GraphNode | undefined, role: NodeRole): string[] {
  const { id, kind } = old;
  if (patched?.kind !== kind) return [`It ${patched ? "replaces" : "removes"} the ${kind} ${id}.`];
  const isJudge = role.tests.length > 0;
  if (old.kind === "gate") return Bun.deepEquals(old, patched) ? [] : [`It changes the gate ${id}.`];
  if (old.kind === "agent" && patched.kind === "agent") return isJudge ? judgeFaults(old, patched, role) : [];
  const isRewritten =
    old.kind === "command" &&
    patched.kind === "command" &&
    !Bun.deepEquals([old.run, old.check], [patched.run, patched.check]);
  if (!isRewritten || (role.isMisshapen && !isJudge)) return [];
  return [`It changes the command of ${id}, ${isJudge ? "whose result decides the run" : "which is not at fault"}.`];
}

/** What the run showed, which is all that can justify a change near the check. */
export interface Observed {
  resultsOf: ResultsOf;
  /** The node whose result had the wrong shape. */
  misshapen?: string;
}

const CAPS = ["maxIterations", "maxTokens", "maxUsd", "deadlineMs"] as const;
const NONE = Number.POSITIVE_INFINITY;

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
      ...(!collectsFailures(was) && collectsFailures(is) ? [`It lets items of ${name} fail.`] : []),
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
    const team = ({ entry, edges, describe, continuation }: Flow): unknown => [entry, edges, describe, continuation];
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
    const verdict = isCheckNode(node) ? "/pass" : "/ok";
    if (kind === "command" && !decided.includes(verdict) && forgivesFailure(patched, id) && !forgivesFailure(old, id))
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
  ...(old.workspace === patched.workspace ? [] : ["It changes the workspace."]),
  ...flowFaults(old, patched, observed),
];
