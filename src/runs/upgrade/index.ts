// Turns the batches, fleets' diffs, graphs, supervised runs and measurements of the first format into runs.
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Batch } from "../../api/batch/result.ts";
import type { FleetRunSpec } from "../../api/fleet-run.ts";
import type { RunStatus } from "../../api/run.ts";
import { stateOf, type TeamEntry } from "../../api/supervisor-log.ts";
import type { Engine } from "../../engine/engine.ts";
import type { ChangesRecord } from "../../engine/store/store.ts";
import type { SandboxTemplate } from "../../engine/store/templates.ts";
import { type BatchState, resultsOf, runResultOf, storedEvents, taskOf } from "../batch/records.ts";
import type { FleetState } from "../fleet/index.ts";
import { upgradeGraphRuns } from "../graph/upgrade.ts";
import { upgradeMeasurements } from "../measurement/upgrade.ts";
import { logOf, runFolder, saveResult } from "../records.ts";
import { resultOf, shortfall } from "../supervise/report.ts";
import { type FirstFormat, readFirstFormat } from "./first-format.ts";
import { readUsage } from "./usage.ts";

interface OldBatch {
  id: string;
  fingerprint: string;
  batch: Batch;
  template: SandboxTemplate;
}

/** The first format kept batches in a table and a folder of their own. */
function upgradeBatch({ engine: { store, home }, addRun }: FirstFormat, old: OldBatch): void {
  const { id, fingerprint, batch, template } = old;
  const { batchId, idempotencyKey: key, createdAt, ...summary } = batch;
  const [oldFolder, folder] = [join(home, "batches", id), runFolder(home, id)];
  mkdirSync(dirname(folder), { recursive: true });
  if (existsSync(oldFolder) && !existsSync(folder)) renameSync(oldFolder, folder);
  const events = Bun.file(join(folder, "events.jsonl"));
  const at = events.size > 0 ? events.lastModified : Date.parse(createdAt);

  const state: BatchState = { fingerprint, summary };
  const task = taskOf(summary);
  const ending = { status: batch.status, endedAt: new Date(at).toISOString() };
  addRun({ id, kind: "batch", key, task, spec: undefined, state, template, createdAt, ...ending }, []);

  const log = logOf(home, id).open();
  for (const event of storedEvents(store, { ...batch, runId: id })) log.append({ ...event, at });
  log.close();
  for (const result of resultsOf(store, batch)) {
    const kept = store.changes.get(result.changes?.id ?? "");
    if (kept) saveResult(store, id, { ...runResultOf(result, batch), changes: kept.changes }, kept.taken);
  }
}

/** The first format kept a fleet's diffs as changes with the id `fleet:<fleet>:<agent>`, and nothing else of its run. */
function upgradeFleets({ engine: { store }, addRun }: FirstFormat): void {
  const kept: (ChangesRecord & { keptAt?: number })[] = store.changes.find("WHERE id GLOB 'fleet:*' ORDER BY rowid");
  for (const [fleetId, diffs] of Map.groupBy(kept, ({ id }) => id.split(":")[1] as string)) {
    // The same every time, so that starting again leaves no second folder.
    const runId = `run_${Bun.SHA256.hash(`fleet ${fleetId}`, "hex").slice(0, 12)}`;
    const endedAt = new Date(diffs.at(-1)?.keptAt ?? Date.now()).toISOString();
    const spec: FleetRunSpec = { fleetId, tasks: [], backends: [], machines: [], keep: false };
    const state: FleetState = { fleetId, hasDiffs: true };
    const facts = { id: runId, kind: "fleet", task: `Fleet ${fleetId}`, createdAt: endedAt, endedAt };
    addRun({ ...facts, spec, state, status: "completed" }, [], diffs[0]?.snapshot);
    for (const { id, changes, taken } of diffs) {
      const name = id.split(":")[2] as string;
      // Which sandbox they came from was not stored.
      store.changes.update(id, { runId, sandboxId: "" });
      saveResult(store, runId, { name, changes }, taken);
    }
  }
}

/** The first format kept a supervised run as a journal of the same entries, and knew its sandboxes by their names. */
function upgradeSupervisedRuns({ engine: { store }, journals, addRun }: FirstFormat): void {
  const sandboxes = store.sandboxes.all();
  for (const [id, { startedAt: createdAt, endedAt, ...journal }] of journals) {
    const entries = [...journal.entries] as TeamEntry[];
    const [first] = entries;
    if (!/^run_\w+$/.test(id) || first?.type !== "started" || !first.plan) continue;
    // Early journals have no entry for the delivery, and only the closed budget tells of it.
    if (store.budgets.get(id)?.closed && entries.at(-1)?.type !== "delivered") entries.push({ type: "delivered" });
    const state = stateOf(entries);
    if (!state) continue;

    const { lead, sandboxId, ...spec } = first.plan;
    const sandbox = store.sandboxes.get(sandboxId);
    const error = state.delivered ? shortfall(id, state)?.toWire() : undefined;
    // None can go on without its sandbox.
    let status: RunStatus = sandbox ? "interrupted" : "cancelled";
    if (state.delivered) status = error ? "failed" : "completed";
    const log = entries.map((data) => ({ event: "team", data, at: Date.parse(endedAt) }));
    const facts = { id, kind: "supervise", task: spec.task, status, error, createdAt, endedAt };
    addRun({ ...facts, spec, state: { lead } }, log, sandbox?.template.snapshot);

    const own = sandboxes.filter((one) => one.id === sandboxId || one.name.startsWith(`${id}-`));
    for (const one of own) store.sandboxes.update(one.id, { runId: id });
    if (!sandbox) continue;
    const saved = store.changes.where("sandboxId", sandboxId);
    const applied = saved.some(({ taken, changes }) => taken && changes.result === state.head.result);
    saveResult(store, id, resultOf(state, { costUsd: null }), applied);
  }
}

/** One transaction, so after a kill it starts again. Each step must therefore be safe to repeat on files. */
export function upgradeRuns(engine: Engine): void {
  const { store } = engine;
  const old = readFirstFormat(engine);
  store.transaction(() => {
    const saveUsage = readUsage(old);
    for (const batch of store.firstFormat<OldBatch>("batches").all()) upgradeBatch(old, batch);
    upgradeFleets(old);
    upgradeSupervisedRuns(old);
    upgradeGraphRuns(old);
    // After the graphs, since some of their runs are a measurement's replays.
    upgradeMeasurements(old);
    saveUsage();
    store.dropFirstFormatTables();
  });
}
