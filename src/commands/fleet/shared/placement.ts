import type { AgentBackend, FleetRunSpec } from "../../../api/fleet-run.ts";
import type { HarnessId } from "../../../base/names.ts";

/** `auto`, `dedicated`, or how many agents share a sandbox. */
export type Placement = "auto" | "dedicated" | number;

export interface Agent {
  agentId: string;
  task: string;
  /** The same object for all agents whose backends are equal. */
  backend: AgentBackend;
  dedicated: boolean;
}

const IDLE_MB = 180;
/** A harness with no figure gets a sandbox to itself. */
const AGENT_MB: Partial<Record<HarnessId, number>> = { opencode: 570, codex: 256 };
/** What to pack by when sandboxes have no memory limit. It limits nothing. */
const NOMINAL_MB = 4096;

/** Two agents of one harness would overwrite each other's profile files. */
const canShare = (left: Agent, right: Agent): boolean =>
  !left.dedicated &&
  !right.dedicated &&
  (left.backend.type !== right.backend.type || Bun.deepEquals(left.backend.profile, right.backend.profile));

/** Puts each agent on the first machine that it fits. */
export function placeAgents(
  agents: Agent[],
  placement: Placement,
  memoryMB: number = NOMINAL_MB,
): Pick<FleetRunSpec, "tasks" | "backends" | "machines"> {
  const fits = (group: Agent[]): boolean => {
    if (placement !== "auto") return placement !== "dedicated" && group.length <= placement;
    return group.reduce((sum, { backend }) => sum + (AGENT_MB[backend.type] ?? memoryMB), IDLE_MB) <= memoryMB;
  };
  const groups: Agent[][] = [];
  for (const agent of agents) {
    const home = groups.find((group) => fits([...group, agent]) && group.every((other) => canShare(agent, other)));
    if (home) home.push(agent);
    else groups.push([agent]);
  }
  const tasks = [...new Set(agents.map(({ task }) => task))];
  const backends = [...new Set(agents.map(({ backend }) => backend))];
  const machines = groups.map((group) =>
    group.map(({ agentId, task, backend }) => ({
      agentId,
      task: tasks.indexOf(task),
      backend: backends.indexOf(backend),
    })),
  );
  return { tasks, backends, machines };
}
