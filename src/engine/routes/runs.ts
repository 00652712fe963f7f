// What orchestrators build on: journals, model calls, forks, and merging and checking changes.
import { once } from "node:events";
import { Hono } from "hono/tiny";
import { TangleError } from "../../contract/errors.ts";
import { VerifyRequest } from "../../contract/prompt.ts";
import {
  AppendEntry,
  CallModel,
  Checkout,
  ForkSandbox,
  type LeaseEvent,
  MergeChanges,
  SelectModel,
  ToolAnswer,
} from "../../contract/supervisor-api.ts";
import type { Engine } from "../engine.ts";
import { appendEntry, takeLease } from "../runs/journals.ts";
import { describeSandbox, findSandbox } from "../sandboxes/records.ts";
import { verifyChanges } from "../sandboxes/verify.ts";
import { type ChangesRecord, newId } from "../store/store.ts";
import { answerToolRequest } from "../turns/client-tools.ts";
import { packFor, receiveChanges } from "../workspace/changes.ts";
import type { Snapshot } from "../workspace/snapshot-types.ts";
import { findChanges } from "./changes.ts";
import { eventStream, type Routes, readBody } from "./http.ts";

function resultOn(engine: Engine, { store, base }: Snapshot, id: string): string {
  const { snapshot, changes }: ChangesRecord = findChanges(engine, id);
  if (snapshot.store === store && snapshot.base === base) return changes.result;
  throw new TangleError("CONFLICT", `Changes ${id} were made on another snapshot`);
}

export const runRoutes = new Hono<Routes>()
  .post("/v1/journals/:id/lease", (call) => {
    const { context } = call.var;
    const data = takeLease(context, call.req.param("id"));
    const released = once(context.signal, "abort");
    return eventStream<LeaseEvent>(call, async (emit) => {
      await emit({ event: "lease", data });
      await released;
    });
  })
  .post("/v1/journals/:id/entries", async (call) => {
    const { lease, entry } = await readBody(call, AppendEntry);
    appendEntry(call.var.context, call.req.param("id"), lease, entry);
    return call.json({ success: true });
  })
  .post("/v1/tool-requests/:id", async (call) => {
    const { text } = await readBody(call, ToolAnswer);
    return call.json({ delivered: answerToolRequest(call.req.param("id"), text) });
  })
  .post("/v1/models/select", async (call) => {
    const { provider, model } = await readBody(call, SelectModel);
    return call.json(await (await import("../runs/model-call.ts")).selectModel(call.var.context, provider, model));
  })
  .post("/v1/models/call", async (call) => {
    const request = await readBody(call, CallModel);
    return Response.json(await (await import("../runs/model-call.ts")).callModel(call.var.context, request));
  })
  .post("/v1/sandboxes/:id/forks", async (call) => {
    const { context } = call.var;
    const { name } = await readBody(call, ForkSandbox);
    const { blueprint, source } = findSandbox(context, call.req.param("id"));
    const { sandboxes } = context.store;
    const fresh = { id: newId("sbx"), name, createdAt: new Date().toISOString(), blueprint, source };
    return call.json(describeSandbox(context, sandboxes.latest("name", name) ?? sandboxes.put(fresh)));
  })
  .post("/v1/sandboxes/:id/checkout", async (call) => {
    const { context } = call.var;
    const sandbox = findSandbox(context, call.req.param("id"));
    const { snapshot } = sandbox.blueprint;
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
    const { commit, conflicts } = await (await import("../workspace/merge.ts")).mergeCommits(snapshot, sides, message);
    if (commit === ours.result) return call.json({ changes: ours, conflicts });
    const received = await receiveChanges(snapshot, { result: commit, head: commit, pack: packFor(snapshot, commit) });
    const changes = { ...received, id: newId("chg") };
    context.store.changes.put({ id: changes.id, sandboxId, snapshot, changes });
    return call.json({ changes, conflicts });
  })
  .post("/v1/changes/:id/verify", async (call) => {
    const { context } = call.var;
    const { sandboxId, changes } = findChanges(context, call.req.param("id"));
    const { blueprint } = findSandbox(context, sandboxId);
    return call.json(await verifyChanges(context, blueprint, changes, await readBody(call, VerifyRequest), () => {}));
  });
