import { existsSync } from "node:fs";
import { Hono } from "hono/tiny";
import { BATCH_KEY } from "../../api/batch/names.ts";
import { BatchRequest } from "../../api/batch/request.ts";
import type { BatchEvent } from "../../api/batch/result.ts";
import type { TurnEvent } from "../../api/prompt.ts";
import { TangleError } from "../../base/errors.ts";
import { EventLog } from "../../engine/event-log.ts";
import { checkKey } from "../../runs/batch/prepare.ts";
import { storedEvents, transcriptPath } from "../../runs/batch/records.ts";
import { batchEvents, findBatch, listBatches } from "../../runs/batch/views.ts";
import { runWithKey } from "../../runs/records.ts";
import { eventStream, isOn, progressTo, type Routes, readBody } from "../http.ts";

export const batchRoutes = new Hono<Routes>()
  .post("/v1/sandboxes/batch/run", async (call) => {
    const { context, runs } = call.var;
    const { secrets, ...request } = await readBody(call, BatchRequest);
    const spec = { request, replayOnly: isOn(call, "replayOnly") };
    const key = call.req.header("idempotency-key");
    if (!BATCH_KEY.pattern.test(key ?? "none")) {
      throw new TangleError("VALIDATION_ERROR", `Idempotency-Key must be ${BATCH_KEY.expected}`);
    }
    // Here, these refusals still get their HTTP status.
    checkKey(key ? runWithKey(context.store, key) : undefined, spec);
    return eventStream<BatchEvent>(call, async (emit) => {
      const start = { kind: "batch", spec, key, secrets, detach: false, follow: true };
      const attachment = await runs.start(context, start, progressTo(emit));
      for await (const event of batchEvents(context.store, attachment)) await emit(event);
    });
  })
  .get("/v1/batches", ({ var: { context, runs }, json }) => json({ batches: listBatches(context.store, runs) }))
  .get("/v1/batches/:id", (call) => {
    const { context, runs } = call.var;
    const batch = findBatch(context.store, runs, call.req.param("id"));
    return eventStream<BatchEvent>(call, async (emit) => {
      for (const event of storedEvents(context.store, batch)) await emit(event);
    });
  })
  .get("/v1/batches/:id/results/:index/transcript", (call) => {
    const { context, runs } = call.var;
    const { batchId } = findBatch(context.store, runs, call.req.param("id"));
    const path = transcriptPath(context.home, batchId, Number(call.req.param("index")));
    return eventStream<TurnEvent>(call, async (emit) => {
      // An execution that never started has none.
      if (existsSync(path)) for await (const event of new EventLog<TurnEvent>(path).follow()) await emit(event);
    });
  });
