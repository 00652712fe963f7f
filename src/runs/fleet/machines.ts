// Making the fleet that a run's agents work on.

import type { Budget } from "../../api/budget.ts";
import type { Machine } from "../../api/fleet.ts";
import { FLEET_CONCURRENCY } from "../../api/fleet-names.ts";
import { mapBounded } from "../../base/bounded.ts";
import { TangleError } from "../../base/errors.ts";
import { logger } from "../../base/log.ts";
import type { Ledger } from "../../engine/budget/ledger.ts";
import { recordFleet } from "../../engine/fleets/lifecycle.ts";
import { restoreChanges } from "../../engine/fleets/workspace.ts";
import type { FleetRecord } from "../../engine/store/fleets.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import type { ActiveRun } from "../kind.ts";
import { resultsOf } from "../records.ts";
import type { FleetShapes, PlannedMachine } from "./state.ts";

/** A run whose earlier fleet was deleted gets only what that one left unspent. */
function budgetLeft(ledger: Ledger, runId: string, asked: Budget | undefined): Budget | undefined {
  if (!ledger.has(runId)) return asked;
  const { tokens, usd, iterations } = ledger.describe(runId).free;
  if ([tokens, usd, iterations].includes(0)) throw new TangleError("BUDGET_EXHAUSTED", "The run has spent its budget");
  return { maxTokens: tokens ?? undefined, maxUsd: usd ?? undefined, maxIterations: iterations ?? undefined };
}

/** Makes every machine and records the fleet. On any failure there is none of them. */
export async function makeFleet(
  run: ActiveRun<FleetShapes>,
  fleetId: string,
  planned: PlannedMachine[],
): Promise<FleetRecord> {
  const { context, record } = run;
  const { store, pool, ledger, caller, signal } = context;
  const budget = budgetLeft(ledger, record.id, record.spec.budget);
  const earlierDiffs = new Map(resultsOf(store, record.id).map(({ name, changesId }) => [name, changesId]));
  const made: SandboxRecord[] = [];

  async function make({ machineId, agents }: PlannedMachine): Promise<Machine> {
    signal.throwIfAborted();
    const metadata = { ...record.sandboxFields?.metadata, fleetId, machineId };
    const sandbox = await run.createSandbox({ fleetId, metadata });
    run.log({ event: "machine.created", data: { count: made.push(sandbox), of: planned.length } });
    // An agent that was cut short goes on from the files that it left.
    const earlier = store.changes.get(earlierDiffs.get(agents[0]?.agentId ?? "") ?? "");
    if (earlier) await restoreChanges(context, sandbox, earlier);
    return { machineId, sandboxId: sandbox.id };
  }

  try {
    const machines = await mapBounded(planned, FLEET_CONCURRENCY, make);
    signal.throwIfAborted();
    const warnings = new Set(made.flatMap((sandbox) => sandbox.warnings ?? []));
    for (const message of warnings) run.log({ event: "warning", data: { message } });
    return recordFleet(context, { id: fleetId, machines, budget, parent: record.spec.parent }, { runId: record.id });
  } catch (thrown) {
    await mapBounded(made, FLEET_CONCURRENCY, (sandbox) => pool.remove(sandbox, caller).catch(logger.error));
    throw thrown;
  }
}
