import type { CostEstimate, FleetUsage } from "../../api/fleet.ts";
import type { Resources } from "../../api/sandbox.ts";
import { addCost } from "../../api/usage.ts";
import type { Config } from "../../formats/config.ts";
import type { FleetRecord } from "../store/fleets.ts";
import { gpusOf } from "../store/usage.ts";
import { describeFleet, type FleetEngine, hasExpired, modelUseOf, resourcesOf, sandboxesOf } from "./records.ts";

export type Rates = Config["computeRates"];

const HOUR_MS = 3_600_000;

export function measureUsage(engine: FleetEngine, record: FleetRecord): FleetUsage {
  const { machines } = describeFleet(engine, record);
  const count = (wanted: string): number => machines.filter(({ status }) => status === wanted).length;
  const times = machines.map(({ machineId, sandboxId }) => [machineId, engine.pool.runtimeMs(sandboxId)] as const);
  const runtimeMs = times.reduce((sum, [, ms]) => sum + ms, 0);
  const { run, failed, busyMs, slotMs } = record.commands;
  const { usage: tokens, costUsd: modelCostUsd } = modelUseOf(engine, record);
  return {
    usage: {
      runningMachines: count("running"),
      failedMachines: count("deleted"),
      meteredUsage: { runtimeMs, machineRuntimeMs: Object.fromEntries(times) },
      commands: run,
      tokens,
      modelCostUsd,
    },
    insights: {
      reliabilityScore: run ? 1 - failed / run : null,
      failureRate: run ? failed / run : null,
      parallelismEfficiencyScore: slotMs ? Math.min(1, busyMs / slotMs) : null,
      recommendedActions: [
        ...(count("deleted") > 0 ? ["Drop the machines that are gone: tangle fleet reconcile"] : []),
        ...(hasExpired(record) ? ["Its lifetime is over: tangle fleet reap"] : []),
      ],
    },
  };
}

/** Unknown with no rates, or with a rate for something that the machine may use without limit. */
function hourlyCost({ cpuCores, memoryMB, accelerator }: Resources, rates: Rates): number | null {
  if (!rates || Object.keys(rates).length === 0) return null;
  if (accelerator && rates.acceleratorHour === undefined) return null;
  const charge = (rate: number | undefined, units: number | undefined): number | null =>
    rate ? (units === undefined ? null : rate * units) : 0;
  return [
    charge(rates.machineHour, 1),
    charge(rates.cpuCoreHour, cpuCores),
    charge(rates.memoryGbHour, memoryMB && memoryMB / 1024),
    charge(rates.acceleratorHour, gpusOf({ accelerator })),
  ].reduce(addCost, 0);
}

export function estimateCost(engine: FleetEngine, record: FleetRecord, rates: Rates): CostEstimate {
  const costOver = (hoursOf: (sandboxId: string) => number): number | null =>
    sandboxesOf(engine, record)
      .map(({ id, template }) => {
        const hourly = hourlyCost(template.resources, rates);
        return hourly === null ? null : hourly * hoursOf(id);
      })
      .reduce(addCost, rates ? 0 : null);
  const maxLifetimeSeconds = record.policy?.maxLifetimeSeconds ?? null;
  return {
    plan: "self-hosted",
    currency: "USD",
    hourlyUsd: costOver(() => 1),
    maxLifetimeSeconds,
    estimatedMaxLifetimeUsd: maxLifetimeSeconds && costOver(() => maxLifetimeSeconds / 3600),
    requestedResources: resourcesOf(engine, record),
    rates: rates ?? null,
    computeCostUsd: costOver((id) => engine.pool.runtimeMs(id) / HOUR_MS),
    modelCostUsd: modelUseOf(engine, record).costUsd,
  };
}
