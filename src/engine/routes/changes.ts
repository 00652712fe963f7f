import { Hono } from "hono/tiny";
import type { Changes } from "../../contract/changes.ts";
import type { Engine } from "../engine.ts";
import { captureChanges } from "../sandboxes/capture.ts";
import { findSandbox } from "../sandboxes/records.ts";
import { findChanges, resultOn } from "../store/changes.ts";
import type { ChangesRecord } from "../store/store.ts";
import { packForApply, patchOf } from "../workspace/changes.ts";
import { byteStream, type Routes } from "./http.ts";

/** A checkpoint is older than the applies that it has to know of. */
function current({ store }: Engine, { sandboxId, changes }: ChangesRecord): Changes {
  const run = store.graphRuns.latest("family", sandboxId);
  return run ? { ...changes, applied: run.applied } : changes;
}

export const changeRoutes = new Hono<Routes>()
  .post("/v1/sandboxes/:id/changes", async ({ var: { context }, req, json }) => {
    const sandbox = findSandbox(context, req.param("id"));
    return json(await context.pool.use(sandbox, context.caller, (box) => captureChanges(context, sandbox, box)));
  })
  .get("/v1/changes/:id", ({ var: { context }, req, json }) =>
    json(current(context, findChanges(context, req.param("id")))),
  )
  .get("/v1/changes/:id/patch", (call) => {
    const { snapshot, changes } = findChanges(call.var.context, call.req.param("id"));
    const from = call.req.query("from");
    const base = from ? resultOn(call.var.context, snapshot, from) : changes.base;
    return byteStream(call, "text/x-diff", patchOf(snapshot, { ...changes, base }));
  })
  .get("/v1/changes/:id/pack", (call) => {
    const { context } = call.var;
    const record = findChanges(context, call.req.param("id"));
    return byteStream(
      call,
      "application/x-git-packed-objects",
      packForApply(record.snapshot, current(context, record)),
    );
  })
  .post("/v1/changes/:id/applied", ({ var: { context }, req, json }) => {
    const { sandboxId, changes } = findChanges(context, req.param("id"));
    context.store.changes.update(req.param("id"), { taken: true });
    // A branch leaves the working tree as it was.
    if (req.query("branch")) return json({ success: true });
    context.store.sandboxes.update(sandboxId, { applied: changes.result });
    for (const { id } of context.store.graphRuns.where("family", sandboxId))
      context.store.graphRuns.update(id, { applied: changes.result });
    return json({ success: true });
  });
