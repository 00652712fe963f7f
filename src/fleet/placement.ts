import type { HarnessId } from "../base/names.ts";
import type { AgentProfile } from "../formats/profile/schema.ts";

/** `auto`, `dedicated`, or how many agents share a sandbox. */
export type Placement = "auto" | "dedicated" | number;

export interface Agent {
  agentId: string;
  task: string;
  harness: HarnessId;
  model?: string;
  profile?: AgentProfile;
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
  (left.harness !== right.harness || Bun.deepEquals(left.profile, right.profile));

/** The agents of each sandbox, first fit. */
export function placeAgents(agents: Agent[], placement: Placement, memoryMB: number = NOMINAL_MB): Agent[][] {
  const fits = (group: Agent[]): boolean => {
    if (placement !== "auto") return placement !== "dedicated" && group.length <= placement;
    return group.reduce((sum, { harness }) => sum + (AGENT_MB[harness] ?? memoryMB), IDLE_MB) <= memoryMB;
  };
  const groups: Agent[][] = [];
  for (const agent of agents) {
    const home = groups.find((group) => fits([...group, agent]) && group.every((other) => canShare(agent, other)));
    if (home) home.push(agent);
    else groups.push([agent]);
  }
  return groups;
}
