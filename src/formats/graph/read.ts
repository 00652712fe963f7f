// From a graph file's text to a graph, or to one error with everything that is wrong with it.

import * as v from "valibot";
import { isObject } from "../profile/shapes.ts";
import { readDocument } from "./document.ts";
import { type Drafting, draftFlow, type Placed, type WrittenProfile } from "./draft.ts";
import type { Graph, GraphNode } from "./graph.ts";
import { fillParams, paramsInvalid } from "./params.ts";
import { describePlace, graphInvalid, type Place, type Problem, problemOf, type Report } from "./problems.ts";
import { checkRules } from "./rules.ts";
import { type FlowFile, GraphFile } from "./schema.ts";

const MAX_NODES = 10_000;

/** `params` are as typed after --param. `preview` lets required ones be missing, for a graph that is only drawn. */
type Reading = { params: Record<string, string>; preview?: boolean };

export interface ReadGraph {
  graph: Graph;
  /** Those of its maps too. */
  nodes: Placed<GraphNode>[];
  /** Still to be loaded and have their refs made inline. */
  profiles: WrittenProfile[];
  /** The error for problems that are found later. */
  invalid(problems: Problem[]): Error;
}

function countNodes(flow: unknown): number {
  if (!isObject(flow)) return 0;
  const [nodes = [], gates = [], edges = []] = [flow.nodes, flow.gates, flow.edges].map((list) =>
    Array.isArray(list) ? list : [],
  );
  return edges.reduce((count, edge) => count + countNodes(edge?.graph), nodes.length + gates.length);
}

export function readGraph(text: string, name: string, { params, preview }: Reading): ReadGraph {
  const { value: written, problems, lineOf } = readDocument(text, name);
  const invalid = (found: Problem[]): Error => graphInvalid(name, found, lineOf);
  const report: Report = (at, message, suggestion) => void problems.push({ at, message, suggestion });
  const { value, undeclared, standIns, typed, mistakes, missing } = fillParams(written, params, report);
  if (countNodes(value) > MAX_NODES)
    throw invalid([{ at: ["nodes"], message: "has more than 10,000 nodes", suggestion: "Map over a list instead." }]);

  const unsound = new Set<string>();
  for (const problem of (v.safeParse(GraphFile, value).issues ?? []).map(problemOf)) {
    const places = problem.at.map((_, index) => describePlace(problem.at.slice(0, index + 1)));
    for (const place of places) unsound.add(place);
    const path = describePlace(problem.at);
    const param = typed.get(path);
    if (param) mistakes.push(`${param} fills ${path}, which ${problem.message}. ${problem.suggestion}`);
    else if (!undeclared.has(path)) problems.push(problem);
  }
  if (!isObject(value)) throw invalid(problems);

  const file = value as FlowFile & Pick<Graph, "budget" | "workspace" | "continuation">;
  const isSound = (at: Place): boolean => unsound.size === 0 || !unsound.has(describePlace(at));
  const drafting: Drafting = { isSound, report, drafts: [], profiles: [] };
  const flow = draftFlow(file, [], isSound(["budget"]) ? file.budget : undefined, drafting);
  for (const draft of drafting.drafts) checkRules(draft, report);
  const { budget, workspace, continuation } = file;
  if (continuation && file.entry)
    report(["continuation"], "sends a root back, and a graph with an entry has none", "Route back with an edge.");

  const lacking = preview ? [] : [...missing];
  const isRefused = mistakes.length + lacking.length > 0;
  // Skip problems with the placeholder of a missing parameter: giving the parameter fixes them.
  const faults = problems.filter(({ at }) => !(isRefused && standIns.has(describePlace(at))));
  if (faults.length > 0) throw invalid(faults);
  if (isRefused) throw paramsInvalid(name, mistakes, lacking);
  const nodes = drafting.drafts.flatMap((draft) => draft.nodes);
  const graph = { ...flow, budget, ...(workspace && { workspace }), ...(continuation && { continuation }) };
  return { graph, nodes, profiles: drafting.profiles, invalid };
}

/** The others can name secrets, logins, connections, or files that are fetched with the user's token. */
const SAFE_FIELDS = ["name", "description", "version", "tags", "prompt", "model", "harness", "permissions", "tools"];
const NOT_ALLOWED = "is not allowed in a graph that an agent wrote";

export function readConfinedGraph(text: string, params: Record<string, string>): Graph {
  const { graph, nodes, profiles, invalid } = readGraph(text, "The agent's answer", { params });
  const forbidden = (...at: Place): Problem => ({ at, message: NOT_ALLOWED, suggestion: "Remove it." });
  const problems = profiles.flatMap(({ part, at }) =>
    typeof part === "string"
      ? { at, message: `is a path, which ${NOT_ALLOWED}`, suggestion: "Write it in place." }
      : Object.keys(part).flatMap((field) => (SAFE_FIELDS.includes(field) ? [] : forbidden(...at, field))),
  );
  for (const { part, at } of nodes) {
    if (part.kind === "agent" && part.needs?.length) problems.push(forbidden(...at, "needs"));
    if (part.kind === "command" && part.check?.secrets?.length) problems.push(forbidden(...at, "check", "secrets"));
  }
  if (graph.workspace === "cwd") problems.push(forbidden("workspace"));
  for (const cap of ["maxIterations", "maxTokens"] as const)
    if (graph.budget[cap] === undefined)
      problems.push({
        at: ["budget", cap],
        message: "is needed in a graph that an agent wrote",
        suggestion: "Add it.",
      });
  if (problems.length > 0) throw invalid(problems);
  return graph;
}
