// Whose fault a run's failure is, from its log alone.

import type { EndReason } from "../../api/graph/report.ts";
import { routesOf } from "../../formats/graph/graph.ts";
import { describeMatch, type Match, valueAt } from "../../formats/graph/match.ts";
import type { RunState } from "../run/state.ts";
import { resumeCommand, runStatusOf } from "../run/status.ts";
import type { Visit } from "../run/visit.ts";

export interface Diagnosis {
  /** Whose fault it is. `nobody` is for a run that has not failed. */
  owner: "graph" | "environment" | "task" | "nobody";
  /** A run's status, an ending's reason, an error's code, `wrong-pointer` or `gate-rejected`. */
  reason: string;
  visit?: string;
  cause: string;
  nextStep?: string;
  fix?: string;
}

const STUCK: EndReason[] = ["unrouted", "loop-cap", "target-live", "join-incomplete", "bad-items"];
const GRAPH_FAULTS = /^(OUTPUT_INVALID|MERGE_CONFLICT)$/;
/** Any other error comes from around the work: a login, an agent, a provider, a sandbox or the budget. */
const TASK_FAULTS =
  /^(VERIFY_\w+|NO_CHANGES|TESTS_CHANGED|COMMAND_FAILED|AGENT_FAILED|AWAITING_QUESTION|TIMEOUT|(MEMORY|DISK)_LIMIT)$/;

/** Says so if no condition on the visit's routes could have held, as each looks where there is nothing. */
function blindRoutes({ scope, node, finished }: Visit): string | undefined {
  const read = (id = node.id): unknown => (id === node.id ? finished : scope.latest.get(id)?.finished)?.result;
  const isBlind = ({ exists, node: id, pointer }: Match): boolean =>
    exists === undefined && valueAt(read(id), pointer) === undefined;
  const blind = routesOf(scope.flow, node.id).flatMap(({ when }) => (when ? [when.find(isBlind)] : []));
  const found = blind.filter((match) => match !== undefined);
  if (found.length === 0 || found.length < blind.length) return undefined;
  return `${node.id}'s routes want ${found.map(describeMatch).join(" or ")}, and its result has no such field`;
}

export function diagnose(state: RunState, live: boolean): Diagnosis {
  const { status, ending, error } = runStatusOf(state, live);
  const inspect = `tangle graph inspect ${state.id}`;
  if (status === "completed") {
    const advice = { nextStep: "Take its changes.", fix: `tangle graph apply ${state.id}` };
    return { owner: "nobody", reason: status, cause: "The run is a winner", ...advice };
  }
  if (!error)
    return { owner: "nobody", reason: status, cause: "The run is going on", nextStep: "Let it end.", fix: inspect };
  const { nextStep, fix } = error;
  if (!ending) return { owner: "nobody", reason: status, cause: error.message, nextStep, fix };

  const { reason, detail: cause, visit: id = "" } = ending;
  const visit = state.walk.visits.get(id);
  const at = { visit: id, cause };
  if (STUCK.includes(reason)) {
    const isPointer = reason === "unrouted" && visit && blindRoutes(visit);
    return { owner: "graph", reason: isPointer ? "wrong-pointer" : reason, ...at };
  }
  if (reason === "stopped") {
    const blind = visit && blindRoutes(visit);
    if (blind) return { owner: "graph", reason: "wrong-pointer", visit: id, cause: blind };
    const stop = { owner: "task", reason, visit: id } as const;
    if (visit?.node.kind !== "gate") return { ...stop, cause: `The graph stopped: ${cause}`, nextStep, fix };
    const again = { nextStep: "To answer otherwise, go back to the gate.", fix: resumeCommand(state, "--rewind", id) };
    return { ...stop, reason: "gate-rejected", cause: `The gate's answer stopped the run: ${cause}`, ...again };
  }
  const { error: { code, details } = error, verification } = state.workOn(id);
  if (reason === "check-failed" && details?.missing) return { owner: "graph", reason: "wrong-pointer", ...at };
  if (GRAPH_FAULTS.test(code)) return { owner: "graph", reason: code, ...at };
  const owner = TASK_FAULTS.test(code) && !verification?.setupFailure ? "task" : "environment";
  return { owner, reason: code, ...at, nextStep, fix };
}
