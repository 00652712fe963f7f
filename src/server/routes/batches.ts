import { existsSync } from "node:fs";
import { Hono } from "hono/tiny";
import { BATCH_KEY } from "../../api/batch/names.ts";
import { BatchRequest } from "../../api/batch/request.ts";
import type { BatchEvent } from "../../api/batch/result.ts";
import type { TurnEvent } from "../../api/prompt.ts";
import { TangleError } from "../../base/errors.ts";
import { EventLog } from "../../engine/event-log.ts";
import { cancelBatch, checkCustody, deleteBatch, describeBatch, openBatch } from "../../runs/batch/batches.ts";
import { findBatch, storedEvents, transcriptPath } from "../../runs/batch/records.ts";
import { eventStream, isOn, progressTo, type Routes, readBody } from "../http.ts";

export const batchRoutes = new Hono<Routes>()
  .post("/v1/sandboxes/batch/run", async (call) => {
    const request = await readBody(call, BatchRequest);
    const custody = {
      idempotencyKey: call.req.header("idempotency-key"),
      replayOnly: isOn(call, "replayOnly"),
    };
    if (!BATCH_KEY.pattern.test(custody.idempotencyKey ?? "none")) {
      throw new TangleError("VALIDATION_ERROR", `Idempotency-Key must be ${BATCH_KEY.expected}`);
    }
    const { context } = call.var;
    // Here, these refusals still get their HTTP status.
    checkCustody(context, request, custody);
    return eventStream<BatchEvent>(call, async (emit) => {
      for await (const event of await openBatch(context, request, custody, progressTo(emit))) await emit(event);
    });
  })
  .get("/v1/batches", ({ var: { context }, json }) => json({ batches: context.store.batches.all().map(describeBatch) }))
  .get("/v1/batches/:id", (call) => {
    const { context } = call.var;
    const batch = describeBatch(findBatch(context, call.req.param("id")));
    return eventStream<BatchEvent>(call, async (emit) => {
      for (const event of storedEvents(context.store, batch)) await emit(event);
    });
  })
  .get("/v1/batches/:id/results/:index/transcript", (call) => {
    const { context } = call.var;
    const path = transcriptPath(
      context.home,
      findBatch(context, call.req.param("id")).id,
      Number(call.req.param("index")),
    );
    return eventStream<TurnEvent>(call, async (emit) => {
      // An execution that never started has none.
      if (existsSync(path)) for await (const event of new EventLog<TurnEvent>(path).follow()) await emit(event);
    });
  })
  .post("/v1/batches/:id/cancel", async ({ var: { context }, req, json }) =>
    json({ cancelled: await cancelBatch(findBatch(context, req.param("id")).id, "you stopped it") }),
  )
  .delete("/v1/batches/:id", async ({ var: { context }, req, json }) => {
    const record = findBatch(context, req.param("id"));
    await deleteBatch(context, record);
    return json({ batchId: record.id });
  });
