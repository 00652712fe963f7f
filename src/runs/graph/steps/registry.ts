// Which function carries out each kind of node.

import type { GateNode } from "../../../formats/graph/graph.ts";
import type { Visit } from "../../../graph/run/visit.ts";
import { runAgentStep } from "./agent.ts";
import { runCheckStep } from "./check.ts";
import { runCommandStep } from "./command.ts";
import { type Done, inputOf, type Step } from "./step.ts";

/** An answer counts for one visit, so a gate that is reached again asks again. */
async function runGateStep(step: Step<GateNode>): Promise<Done> {
  const { changesId, conflicts } = await inputOf(step);
  const answer = step.claimAnswer();
  if (answer)
    return { result: { choice: answer.choice, note: answer.note }, changesId, conflicts, queued: answer.gate };
  step.run.log({ event: "gate.waiting", data: { visit: step.visit.id } });
  return undefined;
}

type Steps = { [Node in Visit["node"] as Node["kind"]]: (step: Step<Node>) => Promise<Done> };

const STEPS: Steps = {
  // Few graphs delegate, so the supervisor is loaded only for those.
  agent: async (step) =>
    step.visit.scope.flow.entry ? runAgentStep(step) : (await import("./team.ts")).runTeamStep(step),
  command: runCommandStep,
  gate: runGateStep,
  check: runCheckStep,
};

export const perform = (step: Step): Promise<Done> =>
  (STEPS[step.visit.node.kind] as (step: Step) => Promise<Done>)(step);
