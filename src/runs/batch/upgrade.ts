// The first format kept batches in a table and a folder of their own.
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Batch } from "../../api/batch/result.ts";
import type { SandboxTemplate } from "../../engine/store/templates.ts";
import { logOf, runFolder, saveResult } from "../records.ts";
import type { FirstFormat } from "../upgrade/first-format.ts";
import { type BatchState, resultsOf, runResultOf, storedEvents, taskOf } from "./records.ts";

interface OldBatch {
  id: string;
  fingerprint: string;
  batch: Batch;
  template: SandboxTemplate;
}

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

export function upgradeBatches(old: FirstFormat): void {
  for (const batch of old.engine.store.firstFormat<OldBatch>("batches").all()) upgradeBatch(old, batch);
}
