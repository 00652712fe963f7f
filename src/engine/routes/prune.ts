import { Hono } from "hono/tiny";
import { type PruneEvent, PruneRequest } from "../../contract/prune.ts";
import { oneAtATime } from "../one-at-a-time.ts";
import { eventStream, progressTo, type Routes, readBody } from "./http.ts";

export const pruneRoutes = new Hono<Routes>().post("/v1/prune", async (call) => {
  const { context } = call.var;
  const request = await readBody(call, PruneRequest);
  const { prune } = await import("../prune/prune.ts");
  return eventStream<PruneEvent>(call, async (emit) => {
    const data = await oneAtATime(`prune ${context.home}`, () => prune(context, request, progressTo(emit)));
    await emit({ event: "pruned", data });
  });
});
