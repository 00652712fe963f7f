import { TangleError } from "../../base/errors.ts";
import { aboutChanges } from "../../engine/sandboxes/about.ts";
import {
  currentChanges,
  isBusyInTerminal,
  isMidTurn,
  markApplied,
  markBranched,
  markUnapplied,
} from "../../engine/sandboxes/applied.ts";
import { captureChanges } from "../../engine/sandboxes/capture.ts";
import { partOf } from "../../engine/sandboxes/part.ts";
import { describeChanges, findChanges, resultOn } from "../../engine/store/changes.ts";
import type { ChangesRecord } from "../../engine/store/store.ts";
import { packForApply, patchOf } from "../../workspace/changes/store.ts";
import { isObjectId, resolveCommit } from "../../workspace/git/repository.ts";
import type { Handlers } from "../handlers.ts";

async function earlierResult({ snapshot }: ChangesRecord, commit: string | undefined): Promise<string | undefined> {
  if (!commit || (isObjectId(commit) && (await resolveCommit({ gitDir: snapshot.store }, commit)))) return commit;
  throw new TangleError("NOT_FOUND", `There is no earlier result ${commit}`);
}

export const changesHandlers: Handlers<"Changes"> = {
  async "POST /v1/sandboxes/{id}/changes"({ context, sandbox }) {
    const { store, pool, caller } = context;
    const wasMidTurn = isMidTurn(store, sandbox.id);
    const changes = await pool.use(sandbox, caller, (box) => captureChanges(context, sandbox, box));
    // A turn that ends during the capture may have been caught half way too.
    if (wasMidTurn) store.changes.update(changes.id, { changes: { ...changes, midTurn: true } });
    return currentChanges(store, findChanges(context, changes.id));
  },
  async "GET /v1/changes/{id}"({ context, params, query }) {
    const record = await describeChanges(context, params.id);
    const changes = currentChanges(context.store, record);
    if (query.for === "apply" && !record.isStep) changes.midTurn ||= await isBusyInTerminal(record.sandboxId);
    return changes;
  },
  "GET /v1/changes/{id}/about": ({ context, params }) => aboutChanges(context.store, findChanges(context, params.id)),
  async "POST /v1/changes/{id}/part"({ context, params, body }) {
    const whole = await describeChanges(context, params.id);
    const part = await partOf(context.store, whole, body.paths, await earlierResult(whole, body.onto));
    return currentChanges(context.store, part);
  },
  "GET /v1/changes/{id}/patch"({ context, params, query }) {
    const { snapshot, changes } = findChanges(context, params.id);
    const base = query.from ? resultOn(context, snapshot, query.from) : changes.base;
    return patchOf(snapshot, { ...changes, base });
  },
  async "GET /v1/changes/{id}/pack"({ context, params, query }) {
    const record = findChanges(context, params.id);
    const range = { ...record.changes, applied: await earlierResult(record, query.applied) };
    return packForApply(record.snapshot, range, context.store.sandboxes.get(record.sandboxId)?.inherited?.paths);
  },
  "POST /v1/changes/{id}/applied"({ context, params, query }) {
    const record = findChanges(context, params.id);
    const { branch, name = "", commit } = query;
    if (branch) markBranched(context.store, record, isObjectId(commit) ? { name, commit } : undefined);
    else markApplied(context.store, record);
    return { success: true };
  },
  async "DELETE /v1/changes/{id}/applied"({ context, params, query }) {
    const record = findChanges(context, params.id);
    markUnapplied(context.store, record, await earlierResult(record, query.earlier));
    return { success: true };
  },
};
