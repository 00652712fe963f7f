// Whether a patch is allowed, and gets a failed run past its fault.

import { TangleError } from "../../base/errors.ts";
import { readDocument } from "../../formats/graph/document.ts";
import type { AgentNode, Flow, Graph } from "../../formats/graph/graph.ts";
import { describeMatch, type Match, testOf, valueAt } from "../../formats/graph/match.ts";
import { type ReadGraph, readGraph } from "../../formats/graph/read.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";
import type { Entry } from "../run/entries.ts";
import type { Plan } from "../run/request.ts";
import { foldRun, type RunState } from "../run/state.ts";
import { CHECK, checkedBy } from "../run/visit.ts";
import { type Diagnosis, diagnose } from "./diagnose.ts";
import { type Observed, patchFaults } from "./guard.ts";

const NAME = "The patch";

interface WrittenAgent {
  node: AgentNode;
  profile?: AgentProfile | string;
}

/** A map's own nodes go by `<its source>/<id>`. */
function agentsByPath({ nodes, edges }: Flow, prefix = ""): [string, AgentNode][] {
  return [
    ...nodes.filter((node) => node.kind === "agent").map((node): [string, AgentNode] => [prefix + node.id, node]),
    ...edges.flatMap((edge) =>
      edge.kind === "maps" && edge.graph ? agentsByPath(edge.graph, `${prefix}${edge.from}/`) : [],
    ),
  ];
}

function writtenAgents({ graph, profiles }: ReadGraph): Map<string, WrittenAgent> {
  const written = new Map(profiles.map(({ node, part }) => [node, part]));
  return new Map(agentsByPath(graph).map(([path, node]) => [path, { node, profile: written.get(node) }]));
}

/** What an agent may use and what it is denied: all of its node and profile but the prompt. */
function powersOf({ node, profile = {} }: Partial<WrittenAgent> = {}): Record<string, unknown> {
  const needs = node?.needs?.length ? node.needs : undefined;
  if (typeof profile === "string") return { needs, "profile file": profile };
  const { name, description, prompt, ...powers } = profile;
  return { needs, ...powers };
}

/** A default that this run overrode would otherwise change unseen, for the next run. */
function paramFaults(oldText: string, text: string): string[] {
  const [before, after] = [oldText, text].map((file) => valueAt(readDocument(file, NAME).value, "/params") ?? {});
  const terms = (param: unknown): unknown => [valueAt(param, "/type"), valueAt(param, "/default")];
  const patched = new Map(Object.entries(after as object));
  return Object.entries(before as object)
    .filter(([name, param]) => !Bun.deepEquals(terms(param), terms(patched.get(name))))
    .map(([name]) => `It changes the parameter ${name}.`);
}

/** No file or URL is read: what a profile refers to is taken from the run, which loaded it when it began. */
function readPatchedGraph({ graph: loaded, source, params }: Plan, text: string): { graph: Graph; faults: string[] } {
  const patched = readGraph(text, NAME, { params });
  const old = writtenAgents(readGraph(source.text, source.name, { params }));
  const resolved = new Map(agentsByPath(loaded));
  const faults = paramFaults(source.text, text);
  for (const [path, agent] of writtenAgents(patched)) {
    const { node, profile } = agent;
    const [before, after] = [powersOf(old.get(path)), powersOf(agent)];
    const changed = Object.keys({ ...before, ...after }).filter(
      (power) => !Bun.deepEquals(before[power], after[power]),
    );
    const peers = old.has(path) ? [old.get(path)] : [undefined, ...old.values()];
    if (!peers.some((peer) => Bun.deepEquals(peer?.node.seats, node.seats))) changed.push("seat");
    if (changed.length > 0)
      faults.push(`It changes the ${changed.join(", ")} of ${path}. Of a profile, only the prompt may change.`);
    const earlier = resolved.get(path)?.profile;
    if (Bun.deepEquals(profile, old.get(path)?.profile)) node.profile = earlier;
    else if (node.profile?.resources) node.profile.resources = earlier?.resources;
  }
  return { graph: patched.graph, faults };
}

const MISSHAPEN = ["wrong-pointer", "unrouted", "bad-items", "OUTPUT_INVALID"];

interface FailedRun {
  entries: Entry[];
  state: RunState;
}

function observe(state: RunState, { reason, visit = "" }: Diagnosis): Observed {
  const visits = Map.groupBy(state.walk.visits.values(), ({ node }) => node.id);
  const match = state.workOn(visit).error?.details?.match as Match | undefined;
  const node = match ? testOf(match).node : state.walk.visits.get(visit)?.node.id;
  return {
    resultsOf: (id) => (visits.get(id) ?? []).flatMap(({ finished }) => (finished ? [finished.result] : [])),
    misshapen: MISSHAPEN.includes(reason) ? node : undefined,
  };
}

/** The run as it would stand on the patched graph, before anything new has run. */
export function replayOn({ entries, state }: FailedRun, graph: Graph): RunState {
  const at = Date.now();
  const revised: Entry = { type: "revised", graph, source: state.plan.source, at };
  return foldRun(state.id, [...entries, revised, { type: "resumed", at }]);
}

/** A match that is bound to find nothing, as only the check is left to run. */
function blindCheck({ walk: { top } }: RunState): Match | undefined {
  if (!top.live.has(CHECK.id)) return undefined;
  const isBlind = (match: Match): boolean => valueAt(checkedBy(match, top), match.pointer) === undefined;
  return top.flow.check.when?.find((match) => match.exists !== false && isBlind(match));
}

/** Throws GRAPH_INVALID, with every reason, unless the patch is allowed and gets the run past its fault. */
export function acceptPatch(run: FailedRun, diagnosis: Diagnosis, text: string): Graph {
  const { plan } = run.state;
  const { graph, faults } = readPatchedGraph(plan, text);
  faults.push(...patchFaults(plan.graph, graph, observe(run.state, diagnosis)));
  if (faults.length === 0) {
    const replayed = replayOn(run, graph);
    const { owner, cause } = diagnose(replayed, false);
    const blind = blindCheck(replayed);
    if (Bun.deepEquals(graph, plan.graph)) faults.push("It changes nothing.");
    else if (owner === "graph") faults.push(`The run would still be stuck: ${cause}`);
    else if (blind) faults.push(`The check would still want ${describeMatch(blind)}, and find nothing.`);
  }
  if (faults.length === 0) return graph;
  throw new TangleError("GRAPH_INVALID", "The patch is not allowed", { cause: faults.join("\n"), details: { faults } });
}
