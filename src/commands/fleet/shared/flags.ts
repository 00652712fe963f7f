// What the fleet commands have in common.

import { FLEET_ID } from "../../../api/fleet-names.ts";
import { type Argument, type Arguments, type Flags, flag } from "../../../cli/flags.ts";
import { type Spinner, status } from "../../../cli/progress.ts";
import { startedText } from "../../../cli/views/fleet.ts";
import type { FleetWatcher } from "../../../client/create-fleet.ts";
import { SOURCE_FLAGS } from "../../shared/source.ts";

export const FLEET = { description: "The fleet's id" } as const satisfies Argument;
export const AGENT_ARGS = { fleetId: FLEET, agentId: { description: "The agent's id" } } as const satisfies Arguments;
export const ID_FLAG = { type: "string", value: "id", format: FLEET_ID } as const;

export const NEW_FLEET_FLAGS = {
  fleetId: { ...ID_FLAG, description: "The id to give it, in place of a generated one" },
  from: flag.string("dir", "Start each machine from a copy of this folder"),
  ...SOURCE_FLAGS,
} as const satisfies Flags;

export function showProgress(spinner: Spinner): FleetWatcher {
  spinner.show("Making machines");
  let hasStarted = false;
  return (update) => {
    const { event, data } = update;
    spinner.follow(update);
    if (event === "machine.created") spinner.show(`Made ${data.count} of ${data.of} machines`);
    else if (event === "agent.finished")
      status[data.status === "completed" ? "success" : "fail"](data.agentId, data.status);
    else if (event === "fleet.started") {
      if (!hasStarted) status.info(startedText(data));
      hasStarted = true;
      spinner.show("Agents are working");
    }
  };
}
