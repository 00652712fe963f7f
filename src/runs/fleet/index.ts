// One turn for each of many agents, on a fleet that is made for them and deleted afterwards.

import { newFleetId, workerId } from "../../api/fleet-names.ts";
import { checkParentCovers } from "../../api/fleet-policy.ts";
import { FleetRunSpec, failureOfAgents, hasFinished, reportOf } from "../../api/fleet-run.ts";
import { TangleError } from "../../base/errors.ts";
import type { Engine } from "../../engine/engine.ts";
import { cancelFleet, checkIdIsFree, deleteFleet, forgetFleet, runsAtWork } from "../../engine/fleets/lifecycle.ts";
import { findLiveFleet, spendOf } from "../../engine/fleets/records.ts";
import type { FleetRecord } from "../../engine/store/fleets.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import type { ActiveRun, RecordOf, RunKind } from "../kind.ts";
import { resultsOf } from "../records.ts";
import { runAgent } from "./agent.ts";
import { makeFleet } from "./machines.ts";
import type { FleetShapes, FleetState } from "./state.ts";

type FleetRunRecord = RecordOf<FleetShapes>;

const fleetIdOf = ({ state }: FleetRunRecord): string => (state as FleetState).fleetId;

/** Once its own is deleted, another fleet may have the id. */
function ownFleet({ store }: Engine, record: FleetRunRecord): FleetRecord | undefined {
  const fleet = store.fleets.get(fleetIdOf(record));
  return fleet?.runId === record.id ? fleet : undefined;
}

async function runUnfinishedAgents(run: ActiveRun<FleetShapes>): Promise<void> {
  const { context, record } = run;
  const fleetId = fleetIdOf(record);
  const { results } = reportOf(record.spec, run.history());
  const finished = new Set(results.filter(({ errorCode }) => hasFinished(errorCode)).map(({ agentId }) => agentId));
  const planned = record.spec.machines
    .map((agents, index) => ({ machineId: workerId(index), agents }))
    .filter(({ agents }) => agents.some(({ agentId }) => !finished.has(agentId)));
  if (planned.length === 0) return;

  const began = performance.now();
  const fleet = ownFleet(context, record) ?? (await makeFleet(run, fleetId, planned));
  const createMs = Math.round(performance.now() - began);
  context.store.fleets.update(fleetId, { cancelledAt: undefined });
  const sandboxIds = new Map(fleet.machines.map(({ machineId, sandboxId }) => [machineId, sandboxId]));
  // `fleet reconcile` drops a machine whose sandbox was deleted. Its agents then fail as not found.
  const machines = planned.map((machine) => ({ ...machine, sandboxId: sandboxIds.get(machine.machineId) ?? "" }));
  const sandboxes = machines.map(({ agents, ...ids }) => ({ ...ids, agentIds: agents.map(({ agentId }) => agentId) }));
  run.log({ event: "fleet.started", data: { fleetId, createMs, sandboxes } });

  const turns = machines.flatMap(({ agents, sandboxId }) =>
    agents
      .filter(({ agentId }) => !finished.has(agentId))
      .map((agent) => runAgent(run, agent, sandboxId, fleet.budgetId)),
  );
  // Even if one cannot be logged, the run lasts until all have stopped.
  await Promise.allSettled(turns);
  await Promise.all(turns);
  run.log({ event: "fleet.finished", data: { spend: spendOf(context, fleet) } });
}

export default {
  prunedAs: "fleet-diffs",
  // It gives up its template once every agent has finished, whether or not they succeeded.
  isFinished: ({ status, template }) => status === "completed" || !template,
  spec: FleetRunSpec,

  async prepare(context, { spec, sandbox }) {
    const { fleetId = newFleetId(), machines, backends, tasks, budget, parent } = spec;
    if (!sandbox) throw new TangleError("VALIDATION_ERROR", "A fleet's run needs a sandbox to make its machines from");
    const hasDiffs = Boolean(sandbox.source ?? sandbox.git);
    if (hasDiffs && machines.some((agents) => agents.length > 1)) {
      throw new TangleError("VALIDATION_ERROR", "With a source, each agent needs a machine of its own");
    }
    checkIdIsFree(context, fleetId);
    if (parent) checkParentCovers(parent.fleetId, spendOf(context, findLiveFleet(context, parent.fleetId)), budget);
    for (const backend of backends) await previewBackend(context, { backend, runtime: sandbox.runtime });
    return { task: tasks.join("; "), state: { fleetId, hasDiffs } };
  },

  async drive(run) {
    const { context, record } = run;
    const { store, signal } = context;
    const working = runUnfinishedAgents(run);
    runsAtWork.set(record.id, (cause) => {
      run.cancel(cause);
      return working.catch(() => {});
    });
    await working.finally(() => runsAtWork.delete(record.id));

    const { results } = reportOf(record.spec, run.history());
    const holdsWork = results.some(({ notes }) => notes) || resultsOf(store, record.id).some((one) => !one.changesId);
    // A run that only lost its client or its engine goes on with the same machines.
    const isInterrupted = signal.aborted && !run.isCancelled();
    const fleet = ownFleet(context, record);
    if (fleet && !record.spec.keep && !holdsWork && !isInterrupted) {
      await deleteFleet(context, fleet, true).then(
        () => run.log({ event: "fleet.deleted", data: { fleetId: fleet.id } }),
        (thrown) => run.log({ event: "warning", data: { message: TangleError.from(thrown).summary } }),
      );
    }
    if (isInterrupted) return { error: TangleError.from(signal.reason) };
    // No machine will be made again, and this would keep the source's files for as long as the run is listed.
    if (results.every(({ errorCode }) => hasFinished(errorCode))) store.runs.update(record.id, { template: undefined });
    return { error: failureOfAgents(results) };
  },

  report: (engine, record, history) => ({
    ...reportOf(record.spec, history),
    fleetId: fleetIdOf(record),
    deleted: !ownFleet(engine, record),
  }),

  // Its machines go as every run's sandboxes do.
  async remove(context, record) {
    const fleet = ownFleet(context, record);
    if (!fleet) return;
    await cancelFleet(context, fleet, `fleet ${fleet.id} was deleted`);
    forgetFleet(context, fleet);
  },
} satisfies RunKind<FleetShapes>;
