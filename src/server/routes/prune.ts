import { Hono } from "hono/tiny";
import { type PruneEvent, PruneRequest } from "../../api/prune.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { eventStream, progressTo, type Routes, readBody } from "../http.ts";

export const pruneRoutes = new Hono<Routes>().post("/v1/prune", async (call) => {
  const { context } = call.var;
  const request = await readBody(call, PruneRequest);
  const { prune } = await import("../../runs/prune/prune.ts");
  return eventStream<PruneEvent>(call, async (emit) => {
    const data = await oneAtATime(`prune ${context.home}`, () => prune(context, request, progressTo(emit)));
    await emit({ event: "pruned", data });
  });
});
