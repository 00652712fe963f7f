import type { TurnEvent } from "../../api/prompt.ts";
import { EventLog } from "../../engine/event-log.ts";
import { planBatch } from "../../runs/batch/plan.ts";
import { checkKey } from "../../runs/batch/prepare.ts";
import { storedEvents, transcriptPath } from "../../runs/batch/records.ts";
import { trajectoriesOf } from "../../runs/batch/trajectory.ts";
import { batchEvents, findBatch, listBatches } from "../../runs/batch/views.ts";
import { runWithKey } from "../../runs/records.ts";
import type { Handlers } from "../handlers.ts";
import { progressTo, sendEach } from "../http.ts";

export const batchHandlers: Handlers<"Batches"> = {
  "POST /v1/sandboxes/batch/run"({ context, runs, query, headers, body: { secrets, ...request } }) {
    const spec = { request, replayOnly: query.replayOnly };
    const key = headers["idempotency-key"];
    // Here, these refusals still get their HTTP status.
    checkKey(key ? runWithKey(context.store, key) : undefined, spec);
    return async (emit) => {
      const start = { kind: "batch", spec, key, secrets, detach: false, follow: true };
      const attachment = await runs.start(context, start, progressTo(emit));
      for await (const event of batchEvents(context.store, attachment)) await emit(event);
    };
  },
  "GET /v1/batches": ({ context, runs }) => ({ batches: listBatches(context.store, runs) }),
  "GET /v1/batches/{id}": ({ context: { store }, runs, params }) =>
    sendEach(storedEvents(store, findBatch(store, runs, params.id))),
  "GET /v1/batches/{id}/results/{index}/transcript"({ context: { store, home }, runs, params }) {
    const path = transcriptPath(home, findBatch(store, runs, params.id).batchId, Number(params.index));
    // An execution that never started has none, which reads as empty.
    return sendEach(Iterator.from(new EventLog<TurnEvent>(path).read()).map(([event]) => event));
  },
  "GET /v1/batches/{id}/trajectories": ({ context, runs, params }) =>
    sendEach(trajectoriesOf(context, findBatch(context.store, runs, params.id))),
  "POST /v1/batches/plan":
    ({ context, body }) =>
    async (emit) =>
      emit({ event: "plan", data: await planBatch(context, body, progressTo(emit)) }),
  async "POST /v1/batches/{id}/cancel"({ context: { store }, runs, params }) {
    const { batchId, status } = findBatch(store, runs, params.id);
    if (status === "running") await runs.cancel(batchId);
    return { cancelled: status === "running" };
  },
  async "DELETE /v1/batches/{id}"({ context, runs, params }) {
    const { batchId } = findBatch(context.store, runs, params.id);
    await runs.remove(context, batchId);
    return { batchId };
  },
};
