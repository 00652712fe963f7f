import type { GateNode } from "../../../formats/graph/graph.ts";
import { inputOf } from "./files.ts";
import type { Done, Step } from "./step.ts";

/** An answer counts for one visit, so a gate that is reached again asks again. */
export async function runGateStep(step: Step<GateNode>): Promise<Done> {
  const { changesId, conflicts } = await inputOf(step);
  const answer = step.claimAnswer();
  if (answer)
    return { result: { choice: answer.choice, note: answer.note }, changesId, conflicts, queued: answer.gate };
  step.run.log({ event: "gate.waiting", data: { visit: step.visit.id } });
  return undefined;
}
