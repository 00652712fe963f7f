// What orchestrators build on: journals, model calls, forks, and merging and checking changes.

import { once } from "node:events";
import { Hono } from "hono/tiny";
import { VerifyChanges } from "../../api/prompt.ts";
import {
  AppendEntries,
  CallModel,
  Checkout,
  ForkSandbox,
  type LeaseEvent,
  MergeChanges,
  SelectModel,
  ToolAnswer,
} from "../../api/supervisor-api.ts";
import { appendEntries, takeLease } from "../../engine/runs/journals.ts";
import { describeSandbox, findSandbox } from "../../engine/sandboxes/records.ts";
import { verifyChanges } from "../../engine/sandboxes/verify.ts";
import { findChanges, resultOn } from "../../engine/store/changes.ts";
import { newId } from "../../engine/store/store.ts";
import { answerToolRequest } from "../../engine/turns/client-tools.ts";
import { packFor, receiveChanges } from "../../workspace/changes/store.ts";
import { diffTrees } from "../../workspace/git/objects.ts";
import { eventStream, type Routes, readBody } from "../http.ts";

export const drivingRoutes = new Hono<Routes>()
  .post("/v1/journals/:id/lease", async (call) => {
    const { context } = call.var;
    const released = once(context.signal, "abort");
    const data = await takeLease(context, call.req.param("id"));
    return eventStream<LeaseEvent>(call, async (emit) => {
      await emit({ event: "lease", data });
      await released;
    });
  })
  .post("/v1/journals/:id/entries", async (call) => {
    const { lease, entries } = await readBody(call, AppendEntries);
    appendEntries(call.var.context, call.req.param("id"), lease, entries);
    return call.json({ success: true });
  })
  .post("/v1/tool-requests/:id", async (call) => {
    const { text } = await readBody(call, ToolAnswer);
    return call.json({ delivered: answerToolRequest(call.req.param("id"), text) });
  })
  .post("/v1/models/select", async (call) => {
    const { provider, model } = await readBody(call, SelectModel);
    return call.json(
      await (await import("../../engine/runs/model-call.ts")).selectModel(call.var.context, provider, model),
    );
  })
  .post("/v1/models/call", async (call) => {
    const request = await readBody(call, CallModel);
    return Response.json(await (await import("../../engine/runs/model-call.ts")).callModel(call.var.context, request));
  })
  .post("/v1/sandboxes/:id/forks", async (call) => {
    const { context } = call.var;
    const { name } = await readBody(call, ForkSandbox);
    const { template, source } = findSandbox(context, call.req.param("id"));
    const { sandboxes } = context.store;
    const fresh = { id: newId("sbx"), name, createdAt: new Date().toISOString(), template, source };
    return call.json(describeSandbox(context, sandboxes.latest("name", name) ?? sandboxes.put(fresh)));
  })
  .post("/v1/sandboxes/:id/checkout", async (call) => {
    const { context } = call.var;
    const sandbox = findSandbox(context, call.req.param("id"));
    const { snapshot } = sandbox.template;
    const commit = resultOn(context, snapshot, (await readBody(call, Checkout)).changesId);
    await context.pool.use(sandbox, context.caller, (box) =>
      box.feed({ op: "restore", commit, remove: [] }, packFor(snapshot, commit), context.signal),
    );
    return call.json({ success: true });
  })
  .post("/v1/changes/:id/merge", async (call) => {
    const { context } = call.var;
    const { from, to, message } = await readBody(call, MergeChanges);
    const { snapshot, sandboxId, changes: ours } = findChanges(context, call.req.param("id"));
    const sides = {
      ours: ours.result,
      ancestor: resultOn(context, snapshot, from),
      theirs: resultOn(context, snapshot, to),
    };
    const { commit, conflicts } = await (await import("../../workspace/changes/merge.ts")).mergeCommits(
      snapshot,
      sides,
      message,
    );
    if (commit === ours.result) return call.json({ changes: ours, conflicts });
    const received = await receiveChanges(snapshot, { result: commit, head: commit, pack: packFor(snapshot, commit) });
    const changes = { ...received, id: newId("chg") };
    context.store.changes.put({ id: changes.id, sandboxId, snapshot, changes });
    return call.json({ changes, conflicts });
  })
  .get("/v1/changes/:id/conflicts", async (call) => {
    const { snapshot, changes } = findChanges(call.var.context, call.req.param("id"));
    const { markedFiles } = await import("../../workspace/changes/merge.ts");
    return call.json({ conflicts: await markedFiles({ gitDir: snapshot.store }, changes.result) });
  })
  .get("/v1/changes/:id/paths", async ({ var: { context }, req, json }) => {
    const { snapshot, changes } = findChanges(context, req.param("id"));
    const from = resultOn(context, snapshot, req.query("from") ?? "");
    return json({ paths: (await diffTrees({ gitDir: snapshot.store }, from, changes.result)).map(({ path }) => path) });
  })
  .post("/v1/changes/:id/verify", async (call) => {
    const { context } = call.var;
    const { sandboxId, changes } = findChanges(context, call.req.param("id"));
    const { template } = context.store.graphRuns.latest("family", sandboxId) ?? findSandbox(context, sandboxId);
    return call.json(await verifyChanges(context, template, changes, await readBody(call, VerifyChanges), () => {}));
  });
