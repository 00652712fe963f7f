// A graph's run as the engine knows it: a source, checkpoints and lanes. What its journal means is the client's business.
import { join } from "node:path";
import type { CreateRun, LaneState, StoredRun } from "../../api/graph/run-api.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context, Engine } from "../../engine/engine.ts";
import { isLeased, whenReleased } from "../../engine/runs/journals.ts";
import { captureChanges } from "../../engine/sandboxes/capture.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { newId, type SandboxRecord } from "../../engine/store/store.ts";

export interface GraphRunRecord extends Pick<SandboxRecord, "template" | "source" | "applied"> {
  id: string;
  /** The first of the runs that were rewound from one another. Their checkpoints are kept until the last is deleted. */
  family: string;
  name: string;
  createdAt: string;
  baseId: string;
  /** This server is to run it until it comes to rest, and takes it up again after a restart. */
  hosted?: boolean;
}

export interface Lane extends Pick<LaneState, "command"> {
  runId: string;
  /** Absent for the sandbox that the run began with, until a step takes it. */
  name?: string;
  /** The checkpoint that it was last set to or gave. */
  checkpoint: string;
  /** Nothing has run in it since. */
  clean: boolean;
}

export const familyFolder = (home: string, family: string): string => join(home, "graph-runs", family);

export function findRun({ store }: Engine, id: string): GraphRunRecord {
  const run = store.graphRuns.get(id);
  if (run) return run;
  throw new TangleError("NOT_FOUND", `There is no run ${id}`, { fix: "tangle graph list" });
}

export function describeRun({ store }: Engine, run: GraphRunRecord, entries: unknown[]): StoredRun {
  const { id, name, createdAt, baseId, hosted = false } = run;
  const lanes = store.sandboxes.where("runId", id).flatMap(({ lane }) => lane?.name ?? []);
  return { id, name, createdAt, baseId, live: isLeased(store, id) || hosted, lanes, entries };
}

export async function createRun(context: Context, request: CreateRun): Promise<GraphRunRecord> {
  const { store, pool, caller } = context;
  const fresh = { id: newId("run"), name: request.name, createdAt: new Date().toISOString() };
  if ("rewinds" in request)
    return store.graphRuns.put({ ...findRun(context, request.rewinds), ...fresh, hosted: false });
  const sandbox = findSandbox(context, request.sandboxId);
  if (sandbox.lane) throw new TangleError("CONFLICT", `Sandbox ${sandbox.name} belongs to run ${sandbox.lane.runId}`);
  const variables = { TANGLE_BASE_COMMIT: sandbox.template.snapshot.base };
  const template = { ...sandbox.template, env: { ...sandbox.template.env, ...variables } };
  const { id: baseId } = await pool.use(sandbox, caller, (box) => {
    Object.assign(box.env, variables);
    return captureChanges(context, sandbox, box);
  });
  const run = { ...fresh, family: fresh.id, baseId, template, source: sandbox.source };
  store.transaction(() => {
    store.changes.update(baseId, { sandboxId: run.family });
    store.sandboxes.update(sandbox.id, {
      name: run.id,
      template,
      lane: { runId: run.id, checkpoint: baseId, clean: true },
    });
    store.graphRuns.put(run);
  });
  return run;
}

export async function removeLane(context: Context, sandbox: SandboxRecord): Promise<void> {
  await context.turns.cancel(sandbox.id, "its sandbox was deleted");
  await context.pool.remove(sandbox, context.caller);
}

export async function deleteRun(context: Context, { id, family }: GraphRunRecord): Promise<void> {
  const { store, ledger, home } = context;
  await whenReleased(store, id, () => {});
  for (const sandbox of store.sandboxes.where("runId", id)) await removeLane(context, sandbox);
  const isLast = store.graphRuns.where("family", family).length === 1;
  store.transaction(() => {
    store.graphRuns.delete(id);
    store.entries.deleteUnder("journalId", id);
    if (ledger.has(id)) ledger.delete(id);
    if (isLast) store.changes.deleteWhere("sandboxId", family);
    if (isLast) store.folders.record(familyFolder(home, family));
  });
  if (isLast) await store.folders.remove(familyFolder(home, family));
}
