// Tangle's route for a batch, and ours for what is too large for a run's report. The rest is under /v1/runs.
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
} satisfies Routes;
