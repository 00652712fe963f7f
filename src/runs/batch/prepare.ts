import type { BatchRequest } from "../../api/batch/request.ts";
import type { Batch } from "../../api/batch/result.ts";
import { TangleError } from "../../base/errors.ts";
import type { Progress } from "../../drivers/driver.ts";
import type { Context } from "../../engine/engine.ts";
import { prepareTemplate } from "../../engine/sandboxes/create.ts";
import { newId } from "../../engine/store/store.ts";
import type { SandboxTemplate } from "../../engine/store/templates.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import { folderIdOf } from "../../workspace/source/upload.ts";
import type { BatchRecord } from "./records.ts";

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** A source counts by which folder it is, not by what that holds, so a batch is rejoined after the files have changed. */
export function fingerprintOf({ concurrency, budget, secrets, ...request }: BatchRequest): string {
  const source = request.source?.upload ? { folderId: folderIdOf(request.source.upload) } : request.source;
  return Bun.SHA256.hash(JSON.stringify({ ...request, source }, withSortedKeys), "hex");
}

/** Refuses a backend that cannot run, naming it, before anything is copied or paid for. */
export async function checkBackends(context: Context, { backends, runtime }: BatchRequest): Promise<Batch["backends"]> {
  const described: Batch["backends"] = [];
  for (const backend of backends) {
    const { id, type, server } = backend;
    try {
      if (server)
        throw new TangleError("UNSUPPORTED", "`server` cannot be honoured", { cause: "agents run in sandboxes" });
      described.push({ id, type, model: (await previewBackend(context, { backend, runtime })).model });
    } catch (thrown) {
      const error = TangleError.from(thrown).toWire();
      throw TangleError.fromWire({ ...error, message: `Backend ${id}: ${error.message}` });
    }
  }
  return described;
}

/** A sandbox keeps the source and the rules that it was made with, so it must not stand in for another kind. */
function checkReusedSandboxes({ store }: Context, { reuseKey }: BatchRequest, wanted: SandboxTemplate): void {
  if (!reuseKey) return;
  const terms = ({
    snapshot,
    runtime,
    environment,
    network,
    resources,
    setup,
  }: SandboxTemplate): Record<string, unknown> => ({
    "--from": snapshot.sourcePath ?? snapshot.folderId,
    "--runtime": runtime,
    "--environment": environment,
    "--network or --allow-host": network,
    "--setup": setup,
    resources,
  });
  for (const { name, metadata, template } of store.sandboxes.all()) {
    if (metadata?.reuseKey !== reuseKey) continue;
    const [different] =
      Object.entries(terms(template)).find(([flag, value]) => !Bun.deepEquals(value, terms(wanted)[flag])) ?? [];
    if (!different) continue;
    throw new TangleError("CONFLICT", "That reuse key belongs to sandboxes of another kind", {
      cause: `${name} was made with another ${different}`,
      nextStep: "Use the same flags as then, or a new key.",
    });
  }
}

export async function prepareBatch(
  context: Context,
  request: BatchRequest,
  progress: Progress,
  idempotencyKey?: string,
): Promise<BatchRecord> {
  const { tasks, reps = 1, verify, persistent, lifecycle } = request;
  if (lifecycle?.coldTimeoutMs) {
    throw new TangleError("UNSUPPORTED", "lifecycle.coldTimeoutMs cannot be honoured", {
      cause: "a stopped sandbox is kept until it is deleted",
    });
  }
  const backends = await checkBackends(context, request);
  const template = await prepareTemplate(context, request, progress);
  context.signal.throwIfAborted();
  checkReusedSandboxes(context, request, template);
  const id = newId("bat");
  const batch: Batch = {
    batchId: id,
    idempotencyKey,
    status: "interrupted",
    createdAt: new Date().toISOString(),
    source: template.snapshot.sourcePath,
    totalTasks: tasks.length,
    reps,
    backends,
    checked: Boolean(verify?.command) || tasks.every((task) => task.verify),
    cleanup: { mode: persistent ? "persistent" : "release" },
  };
  return context.store.batches.put({ id, idempotencyKey, fingerprint: fingerprintOf(request), batch, template });
}
