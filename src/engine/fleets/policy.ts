import { checkFleetPolicy, policyBreach } from "../../api/fleet-policy.ts";
import { formatCost } from "../../base/format.ts";
import type { Engine } from "../engine.ts";
import type { FleetRecord } from "../store/fleets.ts";
import { sandboxesOf } from "./records.ts";
import { estimateCost, type Rates } from "./usage.ts";

/** Holds the sandboxes as they really are to the policy, with the runtime that each one got. */
export function checkPolicy(engine: Engine, record: FleetRecord, rates: Rates): void {
  const { policy = {} } = record;
  const templates = sandboxesOf(engine, record).map(({ template }) => template);
  checkFleetPolicy(policy, templates);
  const most = estimateCost(engine, record, rates).estimatedMaxLifetimeUsd;
  if (most !== null && most > (policy.maxSpendUsd ?? most))
    throw policyBreach("maxSpendUsd", `its machines would cost ${formatCost(most)} over their lifetime`);
}
