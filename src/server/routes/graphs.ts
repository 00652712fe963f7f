import { Hono } from "hono/tiny";
import {
  CreateRun,
  type FollowEvent,
  HostRun,
  LaneCommand,
  PrepareLane,
  TakeCheckpoint,
} from "../../api/graph/run-api.ts";
import { TangleError } from "../../base/errors.ts";
import { validate } from "../../base/validate.ts";
import { entriesOf } from "../../engine/runs/journals.ts";
import { follow, host, stopHosting } from "../../runs/graph/hosting.ts";
import {
  findLane,
  lookUpLane,
  prepareLane,
  releaseLane,
  runInLane,
  settleLane,
  takeCheckpoint,
} from "../../runs/graph/lanes.ts";
import { leftOutOfFamily } from "../../runs/graph/left-out.ts";
import { createRun, deleteRun, describeRun, findRun, removeLane } from "../../runs/graph/records.ts";
import { Count, eventStream, type Routes, readBody } from "../http.ts";

const LANE = "/:id/lanes/:lane{[a-z0-9]+}";

export const graphRoutes = new Hono<Routes>()
  .basePath("/v1/graph-runs")
  .post("/", async (call) => {
    const { context } = call.var;
    return Response.json(describeRun(context, await createRun(context, await readBody(call, CreateRun)), []));
  })
  .get("/", ({ var: { context } }) => {
    const { graphRuns, entries } = context.store;
    const runs = graphRuns.all().map((run) => {
      const last = entries.latest("journalId", run.id);
      return describeRun(context, run, last?.entries.slice(-1) ?? []);
    });
    return Response.json({ runs });
  })
  .get("/:id", ({ var: { context }, req }) => {
    const run = findRun(context, req.param("id"));
    const notes = leftOutOfFamily(context.store, run.family);
    return Response.json({ ...describeRun(context, run, entriesOf(context.store, run.id)), notes });
  })
  .delete("/:id", async ({ var: { context }, req, json }) => {
    await deleteRun(context, findRun(context, req.param("id")));
    return json({ success: true });
  })
  .post("/:id/host", async (call) => {
    const { context } = call.var;
    if (!context.remote) throw new TangleError("UNSUPPORTED", "Only `tangle serve` takes a run over");
    await host(context, context.fetch, findRun(context, call.req.param("id")).id, await readBody(call, HostRun));
    return call.json({ success: true });
  })
  .post("/:id/stop", async ({ var: { context }, req, json }) => {
    await stopHosting(findRun(context, req.param("id")).id);
    return json({ success: true });
  })
  .get("/:id/entries", (call) => {
    const { context } = call.var;
    const { id } = findRun(context, call.req.param("id"));
    const after = validate(Count, call.req.query("after") ?? "0", "VALIDATION_ERROR", "after is not valid");
    return eventStream<FollowEvent>(call, async (emit) => {
      for await (const event of follow(context, id, after)) await emit(event);
    });
  })
  .post("/:id/rest", async ({ var: { context }, req, json }) => {
    const run = findRun(context, req.param("id"));
    for (const sandbox of context.store.sandboxes.where("runId", run.id)) {
      if (sandbox.lane?.name) await context.pool.stop(sandbox.id, "its run came to rest");
      else await removeLane(context, sandbox);
    }
    return json({ success: true, notes: leftOutOfFamily(context.store, run.family) });
  })
  .post(LANE, async (call) => {
    const { context } = call.var;
    const { id, lane } = call.req.param();
    const sandbox = await prepareLane(context, findRun(context, id), lane, await readBody(call, PrepareLane));
    return call.json({ sandboxId: sandbox.id });
  })
  .delete(LANE, async ({ var: { context }, req, json }) => {
    const sandbox = lookUpLane(context, findRun(context, req.param("id")), req.param("lane"));
    if (sandbox) await releaseLane(context, sandbox);
    return json({ success: true });
  })
  .post(`${LANE}/settle`, async ({ var: { context }, req, json }) => {
    const sandbox = lookUpLane(context, findRun(context, req.param("id")), req.param("lane"));
    return json(sandbox ? await settleLane(context, sandbox) : null);
  })
  .post(`${LANE}/command`, async (call) => {
    const { context } = call.var;
    const request = await readBody(call, LaneCommand);
    const sandbox = findLane(context, findRun(context, call.req.param("id")), call.req.param("lane"));
    return call.json(await runInLane(context, sandbox, request));
  })
  .post(`${LANE}/checkpoints`, async (call) => {
    const { context } = call.var;
    const request = await readBody(call, TakeCheckpoint);
    const run = findRun(context, call.req.param("id"));
    return call.json(await takeCheckpoint(context, run, findLane(context, run, call.req.param("lane")), request));
  });
