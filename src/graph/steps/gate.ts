import type { GateNode } from "../../formats/graph/graph.ts";
import { inputOf, taskFor } from "./files.ts";
import type { Done, Step } from "./step.ts";

/** An answer counts for one visit, so a gate that is reached again asks again. */
export async function runGateStep(step: Step<GateNode>): Promise<Done> {
  const { visit, attendant, signal } = step;
  const input = await inputOf(step);
  const { changesId, conflicts } = input;
  const queued = step.claimAnswer();
  const question = { gate: visit.node, visit, task: taskFor(visit, input), changesId, conflicts };
  const answer = queued ?? (await attendant.ask?.(question, signal));
  return answer && { result: { choice: answer.choice, note: answer.note }, changesId, conflicts, queued: queued?.gate };
}
