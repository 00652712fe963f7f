import { Hono } from "hono/tiny";
import { TangleError } from "../../contract/errors.ts";
import type { Engine } from "../engine.ts";
import { captureChanges } from "../sandboxes/capture.ts";
import { findSandbox } from "../sandboxes/records.ts";
import type { ChangesRecord } from "../store/store.ts";
import { packForApply, patchOf } from "../workspace/changes.ts";
import { byteStream, type Routes } from "./http.ts";

export function findChanges({ store }: Engine, id: string): ChangesRecord {
  const record = store.changes.get(id);
  if (!record) throw new TangleError("NOT_FOUND", `There are no changes ${id}`);
  return record;
}

export const changeRoutes = new Hono<Routes>()
  .post("/v1/sandboxes/:id/changes", async ({ var: { context }, req, json }) => {
    const sandbox = findSandbox(context, req.param("id"));
    return json(await context.pool.use(sandbox, context.caller, (box) => captureChanges(context, sandbox, box)));
  })
  .get("/v1/changes/:id", ({ var: { context }, req, json }) => json(findChanges(context, req.param("id")).changes))
  .get("/v1/changes/:id/patch", (call) => {
    const { snapshot, changes } = findChanges(call.var.context, call.req.param("id"));
    return byteStream(call, "text/x-diff", patchOf(snapshot, changes));
  })
  .get("/v1/changes/:id/pack", (call) => {
    const { snapshot, changes } = findChanges(call.var.context, call.req.param("id"));
    return byteStream(call, "application/x-git-packed-objects", packForApply(snapshot, changes));
  })
  .post("/v1/changes/:id/applied", ({ var: { context }, req, json }) => {
    const { sandboxId, changes } = findChanges(context, req.param("id"));
    context.store.sandboxes.update(sandboxId, { applied: changes.result });
    return json({ success: true });
  });
