// What is checked before a batch starts or goes on, and what its record begins with.

import { isControl } from "../../api/batch/names.ts";
import { type BatchRequest, type BatchSpec, offlineUnlessNamed } from "../../api/batch/request.ts";
import type { Batch } from "../../api/batch/result.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context } from "../../engine/engine.ts";
import { planTemplate } from "../../engine/sandboxes/create.ts";
import type { RunRecord } from "../../engine/store/runs.ts";
import type { Store } from "../../engine/store/store.ts";
import type { TemplatePlan } from "../../engine/store/templates.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import { isObject } from "../../formats/profile/shapes.ts";
import { folderOf } from "../../workspace/snapshot/snapshot-types.ts";
import { folderIdOf } from "../../workspace/source/upload.ts";
import type { RunKind } from "../kind.ts";
import { planHarbor, runtimeOf } from "./harbor/template.ts";
import { type BatchKind, type BatchState, stateOf, taskOf } from "./records.ts";
import { checkTasks, hasOwnSource, hiddenTestsOf } from "./tasks.ts";

function withSortedKeys(_key: string, value: unknown): unknown {
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/**
 * A source counts by which folder it is, not by what that holds, so a batch is rejoined after the files have changed.
 * Fingerprints are stored, so a new field of the request must have no default.
 */
function fingerprintOf({ concurrency, budget, secrets, ...request }: BatchRequest): string {
  const source = request.source?.upload ? { folderId: folderIdOf(request.source.upload) } : request.source;
  return Bun.SHA256.hash(JSON.stringify({ ...request, source }, withSortedKeys), "hex");
}

/** Refuses another request under the key of `earlier`, or a replay of nothing. */
export function checkKey(earlier: RunRecord | undefined, { request, replayOnly }: BatchSpec): void {
  if (!earlier && replayOnly) {
    throw new TangleError("NOT_FOUND", "There is no batch with that idempotency key to replay", {
      nextStep: "Leave out --replay-only to start it.",
      fix: "tangle batch list",
    });
  }
  // The first format's fingerprints have a check's defaults written out.
  const asFirstStored = {
    ...request,
    verify: request.verify && { protect: [], protectDefaults: true, ...request.verify },
  };
  const fingerprints = [request, asFirstStored].map(fingerprintOf);
  if (!earlier || (earlier.kind === "batch" && fingerprints.includes(stateOf(earlier).fingerprint))) return;
  throw new TangleError("CONFLICT", "That idempotency key belongs to a different batch", {
    cause: `the tasks, backends or options differ from those of ${earlier.id}`,
    nextStep: `Send the same request, use a new key, or go on with \`tangle runs resume ${earlier.id}\`.`,
    fix: `tangle batch show ${earlier.id}`,
  });
}

export function checkSandboxesAreFree({ runs }: Store, reuseKey: string | undefined, ownId?: string): void {
  if (!reuseKey) return;
  const batches = runs.where("status", "running").filter(({ id, kind }) => kind === "batch" && id !== ownId);
  const other = batches.find((batch) => stateOf(batch).reuseKey === reuseKey);
  if (!other) return;
  throw new TangleError("IN_PROGRESS", `Batch ${other.id} is working in the sandboxes of that reuse key`, {
    nextStep: "Wait for it to end.",
  });
}

/** Refuses a backend that cannot run, naming it, before anything is copied or paid for. */
export async function checkBackends(context: Context, request: BatchRequest): Promise<Batch["backends"]> {
  const { backends } = request;
  const runtime = runtimeOf(context, request);
  const described: Batch["backends"] = [];
  for (const backend of backends) {
    const { id, type, server } = backend;
    try {
      if (server)
        throw new TangleError("UNSUPPORTED", "`server` cannot be honoured", { cause: "agents run in sandboxes" });
      if (isControl(type) && (backend.model || backend.profile || backend.account))
        throw new TangleError("UNSUPPORTED", `${type} runs no agent, so it takes no model, profile or account`);
      const agent = isControl(type)
        ? undefined
        : await previewBackend(context, { backend: { ...backend, type }, runtime });
      described.push({ id, type, model: agent?.model });
    } catch (thrown) {
      const error = TangleError.from(thrown).toWire();
      throw TangleError.fromWire({ ...error, message: `Backend ${id}: ${error.message}` });
    }
  }
  return described;
}

const flagsOf = (template: TemplatePlan): Record<string, unknown> => ({
  "--from": folderOf(template.snapshot) ?? template.snapshot.folderId,
  "--runtime": template.runtime,
  "--environment": template.environment,
  "--network or --allow-host": template.network,
  "--setup": template.setup,
  "--service": template.services,
  "--env": template.env,
  "--include": Object.keys(template.snapshot.included ?? {}),
  resources: template.resources,
});

/** A sandbox keeps the source and the rules that it was made with, so it must not stand in for another kind. */
function checkReusedSandboxes({ sandboxes }: Store, reuseKey: string, template: TemplatePlan): void {
  const wanted = flagsOf(template);
  for (const { name, metadata, template: existing } of sandboxes.all()) {
    if (metadata?.reuseKey !== reuseKey) continue;
    const actual = flagsOf(existing);
    const different = Object.keys(wanted).find((flag) => !Bun.deepEquals(actual[flag], wanted[flag]));
    if (!different) continue;
    throw new TangleError("CONFLICT", "That reuse key belongs to sandboxes of another kind", {
      cause: `${name} was made with another ${different}`,
      nextStep: "Use the same flags as then, or a new key.",
    });
  }
}

export const prepare: RunKind<BatchKind>["prepare"] = async (context, { spec, sandbox }, progress) => {
  if (sandbox) throw new TangleError("VALIDATION_ERROR", "A batch takes its source in spec.request, not in sandbox");
  checkKey(undefined, spec);
  const { request } = spec;
  const { tasks, reps = 1, verify, persistent, reuseKey, lifecycle } = request;
  if (lifecycle?.coldTimeoutMs) {
    throw new TangleError("UNSUPPORTED", "lifecycle.coldTimeoutMs cannot be honoured", {
      cause: "a stopped sandbox is kept until it is deleted",
    });
  }
  const harbor = tasks.some((task) => task.harbor) ? await planHarbor(context, request) : undefined;
  if (!harbor) checkTasks(context, request);
  checkSandboxesAreFree(context.store, reuseKey);
  const backends = await checkBackends(context, request);
  const hidesTests = tasks.some((task) => !hasOwnSource(task) && hiddenTestsOf(task));
  const terms = hidesTests ? offlineUnlessNamed(request) : request;
  const template = harbor ?? (await planTemplate(context, { ...terms, secrets: undefined }, progress));
  if (reuseKey) checkReusedSandboxes(context.store, reuseKey, template);
  const summary: BatchState["summary"] = {
    status: "interrupted",
    source: folderOf(template.snapshot),
    totalTasks: tasks.length,
    reps,
    backends,
    checked: Boolean(verify?.command || harbor) || tasks.every((task) => task.verify),
    cleanup: { mode: persistent ? "persistent" : "release" },
  };
  const state = { fingerprint: fingerprintOf(request), reuseKey, summary };
  return { task: taskOf(summary), template, state, spec: undefined, input: spec };
};
