import type { Agent, FleetEvent, FleetRunSpec } from "../../api/fleet-run.ts";

export interface FleetState {
  fleetId: string;
  /** It began from a source, so each agent has a machine of its own and a diff. */
  hasDiffs: boolean;
}

export interface FleetShapes {
  spec: FleetRunSpec;
  state: FleetState;
  event: FleetEvent;
}

export interface PlannedMachine {
  machineId: string;
  agents: Agent[];
}
