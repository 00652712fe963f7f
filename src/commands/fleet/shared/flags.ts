// What the fleet commands have in common.

import { FLEET_ID } from "../../../api/fleet-names.ts";
import type { Argument, Arguments, Flags } from "../../../cli/flags.ts";
import { type Spinner, warnOnce } from "../../../cli/progress.ts";
import type { CreateWatcher } from "../../../fleet/create.ts";
import { SOURCE_FLAGS } from "../../shared/source.ts";

export const FLEET = { description: "The fleet's id" } as const satisfies Argument;
export const AGENT_ARGS = { fleetId: FLEET, agentId: { description: "The agent's id" } } as const satisfies Arguments;
export const ID_FLAG = { type: "string", value: "id", format: FLEET_ID } as const;

export const NEW_FLEET_FLAGS = {
  fleetId: { ...ID_FLAG, description: "The id to give it, in place of a generated one" },
  from: { type: "string", value: "dir", description: "Start each machine from a copy of this folder" },
  ...SOURCE_FLAGS,
} as const satisfies Flags;

export function creationWatcher(spinner: Spinner): CreateWatcher {
  spinner.show("Making machines");
  return {
    progress: ({ event, data }) => (event === "progress" ? spinner.step(data.message) : spinner.trail(data.text)),
    made: (count, of) => spinner.show(`Made ${count} of ${of} machines`),
    warn: warnOnce,
  };
}
