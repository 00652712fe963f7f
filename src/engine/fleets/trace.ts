// The `trace` and `intelligence` of a fleet's replies.
import type { FleetTrace, MachineResult } from "../../api/fleet.ts";
import type { Findings } from "../../api/intelligence.ts";
import { findingsOn } from "../intelligence/findings.ts";
import type { FleetRecord } from "../store/fleets.ts";
import { describeFleet, type FleetEngine, sandboxesOf } from "./records.ts";

/** With `results`, the trace has an event for each of those commands after those of the machines. */
export async function observe(
  engine: FleetEngine,
  record: FleetRecord,
  results: MachineResult[] = [],
): Promise<{ trace: FleetTrace; intelligence: Findings }> {
  const machines = describeFleet(engine, record).machines.map(({ machineId, sandboxId, status = "unknown" }) => {
    return { type: "machine" as const, machineId, sandboxId, status, durationMs: engine.pool.runtimeMs(sandboxId) };
  });
  const commands = results.map(({ machineId, sandboxId, ok, durationMs }) => {
    return { type: "exec" as const, machineId, sandboxId, status: ok ? "completed" : "failed", durationMs };
  });
  const trace = { fleetId: record.id, exportedAt: new Date().toISOString(), events: [...machines, ...commands] };
  return { trace, intelligence: await findingsOn(engine, sandboxesOf(engine, record)) };
}
