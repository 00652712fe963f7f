import { checkFleetPolicy, policyBreach } from "../../contract/fleet-policy.ts";
import { formatCost } from "../../contract/format.ts";
import type { Engine } from "../engine.ts";
import { type FleetRecord, sandboxesOf } from "./records.ts";
import { estimateCost, type Rates } from "./usage.ts";

/** Holds the sandboxes as they really are to the policy, with the runtime that each one got. */
export function checkPolicy(engine: Engine, record: FleetRecord, rates: Rates): void {
  const { policy = {} } = record;
  const blueprints = sandboxesOf(engine, record).map(({ blueprint }) => blueprint);
  checkFleetPolicy(policy, blueprints);
  const most = estimateCost(engine, record, rates).estimatedMaxLifetimeUsd;
  if (most !== null && most > (policy.maxSpendUsd ?? most))
    throw policyBreach("maxSpendUsd", `its machines would cost ${formatCost(most)} over their lifetime`);
}
