// Whether a patch is allowed, and gets a failed run past its fault.
import type { Diagnosis } from "../../api/graph/findings.ts";
import { TangleError } from "../../base/errors.ts";
import type { Graph, Match } from "../../formats/graph/graph.ts";
import { describeMatch, valueAt } from "../../formats/graph/match.ts";
import type { Entry } from "../run/entries.ts";
import { foldRun } from "../run/fold.ts";
import type { RunState } from "../run/state.ts";
import { CHECK, outputOf } from "../run/visit.ts";
import { testOf } from "./conditions.ts";
import { diagnose } from "./diagnose.ts";
import { type Observed, patchFaults } from "./guard.ts";
import { readPatchedGraph } from "./read-patch.ts";

const MISSHAPEN = ["wrong-pointer", "unrouted", "bad-items", "OUTPUT_INVALID"];

interface FailedRun {
  entries: Entry[];
  state: RunState;
}

function observe(state: RunState, { reason, visit = "" }: Diagnosis): Observed {
  const visits = Map.groupBy(state.walk.visits.values(), ({ node }) => node.id);
  const match = state.effortOf(visit).error?.details?.match as Match | undefined;
  const node = match ? testOf(match).node : state.walk.visits.get(visit)?.node.id;
  return {
    resultsOf: (id) => (visits.get(id) ?? []).flatMap(({ finished }) => (finished ? [finished.result] : [])),
    misshapen: MISSHAPEN.includes(reason) ? node : undefined,
  };
}

/** The run as it would stand on the patched graph, before anything new has run. */
export function replayOn({ entries, state }: FailedRun, graph: Graph): RunState {
  const at = Date.now();
  const added: Entry[] = [
    { type: "revised", graph, source: state.plan.source, at },
    { type: "resumed", at },
  ];
  return foldRun(state.id, [...entries, ...added]);
}

/** A match that is bound to find nothing, as only the check is left to run. */
function blindCheck({ walk: { top } }: RunState): Match | undefined {
  if (!top.live.has(CHECK.id)) return undefined;
  const read = ({ node }: Match): unknown => (node ? top.latest.get(node)?.finished?.result : outputOf(top));
  return top.flow.check.when?.find(
    (match) => match.exists !== false && valueAt(read(match), match.pointer) === undefined,
  );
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
