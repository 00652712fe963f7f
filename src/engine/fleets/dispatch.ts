import type { Dispatch, Dispatched, Machine, MachineResult } from "../../api/fleet.ts";
import { FLEET_LIMITS } from "../../api/fleet-names.ts";
import { mapBounded } from "../../base/bounded.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import type { SandboxContext } from "../engine.ts";
import { bufferOutput } from "../sandboxes/output.ts";
import { runCommand } from "../sandboxes/run-command.ts";
import type { FleetRecord } from "../store/fleets.ts";
import { sandboxOf } from "./records.ts";

/** Shared among the machines, as the reply holds it all at once. */
const OUTPUT_BYTES = 16 * 1024 * 1024;

const since = (startedAt: number): number => Math.round(performance.now() - startedAt);

function chooseMachines({ id, machines }: FleetRecord, wanted: string[] | undefined): Machine[] {
  const unknown = wanted?.filter((name) => !machines.some(({ machineId }) => machineId === name)) ?? [];
  if (unknown.length === 0) return machines.filter(({ machineId }) => wanted?.includes(machineId) ?? true);
  throw new TangleError("NOT_FOUND", `Fleet ${id} has no machine ${unknown.join(", ")}`, {
    fix: `tangle fleet list ${id}`,
  });
}

export async function dispatch(context: SandboxContext, record: FleetRecord, request: Dispatch): Promise<Dispatched> {
  const { command, cwd, env, timeoutMs: timeout, maxConcurrent = FLEET_LIMITS.concurrent, retry } = request;
  const machines = chooseMachines(record, request.machines);

  async function runOn(machine: Machine, attempt = 1): Promise<MachineResult> {
    context.signal.throwIfAborted();
    const { machineId, sandboxId } = machine;
    const output = bufferOutput(Math.floor(OUTPUT_BYTES / machines.length));
    const startedAt = performance.now();
    try {
      const sandbox = sandboxOf(context, machine);
      const exitCode = await runCommand(context, sandbox, { command, cwd, env, timeout, stdin: false }, output.add);
      const result = { exitCode, ...output.read() };
      return { machineId, sandboxId, ok: exitCode === 0, durationMs: since(startedAt), result };
    } catch (thrown) {
      const { summary: message, code: failureClass, retryable } = TangleError.from(thrown);
      if (retryable && attempt < (retry?.attempts ?? 1)) return runOn(machine, attempt + 1);
      return { machineId, sandboxId, ok: false, durationMs: since(startedAt), error: { message, failureClass } };
    }
  }

  const startedAt = performance.now();
  const results = await mapBounded(machines, maxConcurrent, runOn);
  const durationMs = since(startedAt);
  const { run, failed, busyMs, slotMs } = (context.store.fleets.get(record.id) ?? record).commands;
  const commands = {
    run: run + results.length,
    failed: failed + results.filter(({ ok }) => !ok).length,
    busyMs: results.reduce((sum, result) => sum + result.durationMs, busyMs),
    slotMs: slotMs + durationMs * Math.min(maxConcurrent, machines.length),
  };
  context.store.fleets.update(record.id, { commands });
  return { fleetId: record.id, dispatchId: newId("dsp"), type: "exec", durationMs, results };
}
