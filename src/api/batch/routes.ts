// Tangle's route for a batch, and ours for stored batches. A batch is a run, so /v1/runs takes its id too.
import * as v from "valibot";
import { TURN_EVENTS } from "../prompt.ts";
import type { Routes } from "../route.ts";
import { QuerySwitch } from "../schemas.ts";
import { BatchKey, BatchRequest } from "./request.ts";
import { BATCH_EVENTS, Batch } from "./result.ts";

export const BATCH_ROUTES = {
  "POST /v1/sandboxes/batch/run": {
    summary: "Start, join or replay a batch",
    query: { replayOnly: QuerySwitch },
    headers: { "idempotency-key": v.optional(BatchKey) },
    body: BatchRequest,
    events: BATCH_EVENTS,
  },
  "GET /v1/batches": { summary: "List batches", reply: v.object({ batches: v.array(Batch) }) },
  "GET /v1/batches/{id}": { summary: "Replay a batch's results, without waiting for more", events: BATCH_EVENTS },
  "GET /v1/batches/{id}/results/{index}/transcript": { summary: "Replay one execution", events: TURN_EVENTS },
  "POST /v1/batches/{id}/cancel": { summary: "Cancel a running batch", reply: v.object({ cancelled: v.boolean() }) },
  "DELETE /v1/batches/{id}": { summary: "Delete a batch and its results", reply: v.object({ batchId: v.string() }) },
} satisfies Routes;
