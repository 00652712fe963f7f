// One turn for each of many agents, on a fleet that is made for them and deleted afterwards.
import type { Budget } from "../../api/budget.ts";
import type { Machine } from "../../api/fleet.ts";
import { FLEET_CONCURRENCY, newFleetId, workerId } from "../../api/fleet-names.ts";
import { checkParentCovers } from "../../api/fleet-policy.ts";
import {
  type Agent,
  type AgentResult,
  agentResultOf,
  type FleetEvent,
  FleetRunSpec,
  failureOfAgents,
  hasFinished,
  promptOf,
  reportOf,
} from "../../api/fleet-run.ts";
import type { PromptResult } from "../../api/prompt.ts";
import { PromptFold } from "../../api/prompt-fold.ts";
import { mapBounded } from "../../base/bounded.ts";
import { TangleError } from "../../base/errors.ts";
import { logger } from "../../base/log.ts";
import type { Ledger } from "../../engine/budget/ledger.ts";
import type { Engine } from "../../engine/engine.ts";
import {
  cancelFleet,
  checkIdIsFree,
  deleteFleet,
  forgetFleet,
  recordFleet,
  runCancellers,
} from "../../engine/fleets/lifecycle.ts";
import { findLiveFleet, spendOf } from "../../engine/fleets/records.ts";
import { captureSandbox, restoreChanges } from "../../engine/sandboxes/operations.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import type { FleetRecord } from "../../engine/store/fleets.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import { keptSandboxNotes } from "../kept-sandbox.ts";
import type { ActiveRun, RecordOf, RunKind } from "../kind.ts";
import { resultsOf, sizeOf } from "../records.ts";
import { runTurn } from "../turn.ts";

export interface FleetState {
  fleetId: string;
  /** It began from a source, so each agent has a machine of its own and a diff. */
  hasDiffs: boolean;
}

interface FleetShapes {
  spec: FleetRunSpec;
  state: FleetState;
  event: FleetEvent;
}

type FleetRun = ActiveRun<FleetShapes>;

interface PlannedMachine {
  machineId: string;
  agents: Agent[];
}

/** A run whose earlier fleet was deleted gets only what that one left unspent. */
function budgetLeft(ledger: Ledger, runId: string, asked: Budget | undefined): Budget | undefined {
  if (!ledger.has(runId)) return asked;
  const { tokens, usd, iterations } = ledger.describe(runId).free;
  if ([tokens, usd, iterations].includes(0)) throw new TangleError("BUDGET_EXHAUSTED", "The run has spent its budget");
  return { maxTokens: tokens ?? undefined, maxUsd: usd ?? undefined, maxIterations: iterations ?? undefined };
}

/** Makes every machine and records the fleet. On any failure there is none of them. */
async function makeFleet(run: FleetRun, fleetId: string, planned: PlannedMachine[]): Promise<FleetRecord> {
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
    new Set(made.flatMap((sandbox) => sandbox.warnings ?? [])).forEach(run.warn);
    return recordFleet(context, { id: fleetId, machines, budget, parent: record.spec.parent }, { runId: record.id });
  } catch (thrown) {
    await mapBounded(made, FLEET_CONCURRENCY, (sandbox) => pool.remove(sandbox, caller).catch(logger.error));
    throw thrown;
  }
}

async function saveDiff(run: FleetRun, name: string, turn: PromptResult): Promise<Partial<AgentResult>> {
  // The work of a cancelled agent is saved too.
  const context = { ...run.context, signal: run.context.work.signal };
  const { store } = context;
  const { sandboxId } = turn;
  try {
    context.signal.throwIfAborted();
    const sandbox = findSandbox(context, sandboxId);
    const changes = turn.changes ?? (await captureSandbox(context, sandbox));
    const { id, files } = changes;
    const notes = changes.notes?.length ? keptSandboxNotes(sandboxId, changes.notes) : undefined;
    const replacesEarlier = (): boolean => resultsOf(store, run.record.id).some((result) => result.name === name);
    if (files.length > 0 || replacesEarlier()) {
      store.changes.update(id, { runId: run.record.id });
      run.setResult({ name, sandboxId, changes });
    }
    return { changes: files.length > 0 ? { id, ...sizeOf(changes) } : undefined, notes };
  } catch (thrown) {
    const { code, summary } = TangleError.from(thrown);
    if (code !== "NOT_FOUND") run.setResult({ name, sandboxId });
    run.warn(`The diff of ${name} could not be saved from sandbox ${sandboxId}. ${summary}`);
    return {};
  }
}

async function runAgent(run: FleetRun, agent: Agent, sandboxId: string, budgetId?: string): Promise<void> {
  const { context, record, secrets } = run;
  const { executions } = context.store;
  const { agentId } = agent;
  const prompt = promptOf(record.spec, agent);
  const reportChanges = record.state?.hasDiffs;
  // Going on with the same execution keeps its conversation, and replays one that ended before it could be logged.
  const executionId = `exe_${Bun.SHA256.hash(`${sandboxId}/${agentId}`, "hex").slice(0, 32)}`;
  const earlier = executions.get(executionId);
  if (!hasFinished(earlier?.error?.code)) executions.update(executionId, { status: "interrupted" });

  const order = { ...prompt, secrets, budgetId, reportChanges, executionId };
  const { result: turn } = await Promise.try(() => runTurn(context, findSandbox(context, sandboxId), order)).catch(
    (thrown) => new PromptFold().finish({ sandboxId, durationMs: 0 }, TangleError.from(thrown)),
  );
  turn.warnings.forEach(run.warn);
  // As after a kill, the next engine goes on with it, so it has not failed.
  if (context.work.signal.aborted && turn.errorCode === "CANCELLED" && !run.isCancelled()) return;
  const diff = reportChanges && (await saveDiff(run, agentId, turn));
  run.log({ event: "agent.finished", data: { ...agentResultOf(agentId, prompt.backend.type, turn), ...diff } });
}

const fleetIdOf = ({ state }: RecordOf<FleetShapes>): string => (state as FleetState).fleetId;

/** The run's fleet, if it still exists. Once that is deleted, another fleet may take its id. */
function ownFleet({ store }: Pick<Engine, "store">, record: RecordOf<FleetShapes>): FleetRecord | undefined {
  const fleet = store.fleets.get(fleetIdOf(record));
  return fleet?.runId === record.id ? fleet : undefined;
}

async function runUnfinishedAgents(run: FleetRun): Promise<void> {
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
  // It releases its template once every agent has finished, whether or not they succeeded.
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
    runCancellers.set(record.id, (cause) => {
      run.cancel(cause);
      return working.catch(() => {});
    });
    await working.finally(() => runCancellers.delete(record.id));

    const { results } = reportOf(record.spec, run.history());
    const holdsWork = results.some(({ notes }) => notes) || resultsOf(store, record.id).some((one) => !one.changesId);
    // A run that only lost its client or its engine goes on with the same machines.
    const isInterrupted = signal.aborted && !run.isCancelled();
    const fleet = ownFleet(context, record);
    if (fleet && !record.spec.keep && !holdsWork && !isInterrupted) {
      await deleteFleet(context, fleet, true).then(
        () => run.log({ event: "fleet.deleted", data: { fleetId: fleet.id } }),
        (thrown) => run.warn(TangleError.from(thrown).summary),
      );
    }
    if (isInterrupted) return { error: TangleError.from(signal.reason) };
    if (results.every(({ errorCode }) => hasFinished(errorCode))) run.releaseTemplate();
    return { error: failureOfAgents(results) };
  },

  report: (engine, record, history) => ({
    ...reportOf(record.spec, history),
    fleetId: fleetIdOf(record),
    deleted: !ownFleet(engine, record),
  }),

  // Its machines are deleted afterwards, with the run's other sandboxes.
  async remove(context, record) {
    const fleet = ownFleet(context, record);
    if (!fleet) return;
    await cancelFleet(context, fleet, `fleet ${fleet.id} was deleted`);
    forgetFleet(context, fleet);
  },
} satisfies RunKind<FleetShapes>;
