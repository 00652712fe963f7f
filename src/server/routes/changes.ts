import { Hono } from "hono/tiny";
import { TangleError } from "../../base/errors.ts";
import {
  currentChanges,
  isBusyInTerminal,
  isMidTurn,
  markApplied,
  markUnapplied,
} from "../../engine/sandboxes/applied.ts";
import { captureChanges } from "../../engine/sandboxes/capture.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { findChanges, resultOn } from "../../engine/store/changes.ts";
import type { ChangesRecord } from "../../engine/store/store.ts";
import { packForApply, patchOf } from "../../workspace/changes/store.ts";
import { isObjectId, resolveCommit } from "../../workspace/git/repository.ts";
import { byteStream, isOn, type Routes } from "../http.ts";

async function earlierResult({ snapshot }: ChangesRecord, commit: string | undefined): Promise<string | undefined> {
  if (!commit || (isObjectId(commit) && (await resolveCommit({ gitDir: snapshot.store }, commit)))) return commit;
  throw new TangleError("NOT_FOUND", `There is no earlier result ${commit}`);
}

export const changeRoutes = new Hono<Routes>()
  .post("/v1/sandboxes/:id/changes", async ({ var: { context }, req, json }) => {
    const { store, pool, caller } = context;
    const sandbox = findSandbox(context, req.param("id"));
    const wasMidTurn = isMidTurn(store, sandbox.id);
    const changes = await pool.use(sandbox, caller, (box) => captureChanges(context, sandbox, box));
    // A turn that ends during the capture may have been caught half way too.
    if (wasMidTurn) store.changes.update(changes.id, { changes: { ...changes, midTurn: true } });
    return json(currentChanges(store, findChanges(context, changes.id)));
  })
  .get("/v1/changes/:id", async ({ var: { context }, req, json }) => {
    const record = findChanges(context, req.param("id"));
    const changes = currentChanges(context.store, record);
    if (req.query("for") === "apply") changes.midTurn ||= await isBusyInTerminal(record.sandboxId);
    return json(changes);
  })
  .get("/v1/changes/:id/patch", (call) => {
    const { snapshot, changes } = findChanges(call.var.context, call.req.param("id"));
    const from = call.req.query("from");
    const base = from ? resultOn(call.var.context, snapshot, from) : changes.base;
    return byteStream(call, "text/x-diff", patchOf(snapshot, { ...changes, base }));
  })
  .get("/v1/changes/:id/pack", async (call) => {
    const record = findChanges(call.var.context, call.req.param("id"));
    const applied = await earlierResult(record, call.req.query("applied"));
    return byteStream(
      call,
      "application/x-git-packed-objects",
      packForApply(record.snapshot, { ...record.changes, applied }),
    );
  })
  .post("/v1/changes/:id/applied", (call) => {
    const { context } = call.var;
    markApplied(context.store, findChanges(context, call.req.param("id")), isOn(call, "branch"));
    return call.json({ success: true });
  })
  .delete("/v1/changes/:id/applied", async ({ var: { context }, req, json }) => {
    const record = findChanges(context, req.param("id"));
    markUnapplied(context.store, record, await earlierResult(record, req.query("earlier")));
    return json({ success: true });
  });
