import { Hono } from "hono/tiny";
import { CreateRun, LaneCommand, PrepareLane, TakeCheckpoint } from "../../contract/graph/run-api.ts";
import { findLane, lookUpLane, prepareLane, runInLane, settleLane, takeCheckpoint } from "../graphs/lanes.ts";
import { createRun, deleteRun, describeRun, findRun, removeLane } from "../graphs/records.ts";
import { entriesOf } from "../runs/journals.ts";
import { type Routes, readBody } from "./http.ts";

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
    return Response.json(describeRun(context, run, entriesOf(context.store, run.id)));
  })
  .delete("/:id", async ({ var: { context }, req, json }) => {
    await deleteRun(context, findRun(context, req.param("id")));
    return json({ success: true });
  })
  .post("/:id/rest", async ({ var: { context }, req, json }) => {
    for (const sandbox of context.store.sandboxes.where("runId", findRun(context, req.param("id")).id)) {
      if (sandbox.lane?.name) await context.pool.stop(sandbox.id, "its run came to rest");
      else await removeLane(context, sandbox);
    }
    return json({ success: true });
  })
  .post(LANE, async (call) => {
    const { context } = call.var;
    const { id, lane } = call.req.param();
    const sandbox = await prepareLane(context, findRun(context, id), lane, await readBody(call, PrepareLane));
    return call.json({ sandboxId: sandbox.id });
  })
  .delete(LANE, async ({ var: { context }, req, json }) => {
    const sandbox = lookUpLane(context, findRun(context, req.param("id")), req.param("lane"));
    if (sandbox) await removeLane(context, sandbox);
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
