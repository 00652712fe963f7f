import type { Visit } from "../../../graph/run/visit.ts";
import { runAgentStep } from "./agent.ts";
import { runCheckStep } from "./check.ts";
import { runCommandStep } from "./command.ts";
import { runGateStep } from "./gate.ts";
import { runRootStep } from "./root.ts";
import type { Done, Step } from "./step.ts";

type Steps = { [Node in Visit["node"] as Node["kind"]]: (step: Step<Node>) => Promise<Done> };

const STEPS: Steps = {
  agent: (step) => (step.visit.scope.flow.entry ? runAgentStep(step) : runRootStep(step)),
  command: runCommandStep,
  gate: runGateStep,
  check: runCheckStep,
};

export const perform = (step: Step): Promise<Done> =>
  (STEPS[step.visit.node.kind] as (step: Step) => Promise<Done>)(step);
