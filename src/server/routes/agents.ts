import { Hono } from "hono/tiny";
import * as v from "valibot";
import { SelectBackend, type TurnEvent, TurnRequest } from "../../api/prompt.ts";
import { TangleError } from "../../base/errors.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { newId } from "../../engine/store/store.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import { eventStream, type Routes, readBody } from "../http.ts";

export const CancelRequest = v.object({ executionId: v.optional(v.string()) });

export const agentRoutes = new Hono<Routes>()
  .post("/v1/backends/select", async (call) =>
    call.json(await previewBackend(call.var.context, await readBody(call, SelectBackend))),
  )
  .post("/v1/sandboxes/:id/runtime/agents/run/stream", async (call) => {
    const { context } = call.var;
    const sandbox = findSandbox(context, call.req.param("id"));
    const executionId = call.req.header("x-execution-id") ?? newId("exe");
    if (!/^\w[\w.-]{0,127}$/.test(executionId)) {
      throw new TangleError("VALIDATION_ERROR", "x-execution-id must be 1 to 128 letters, digits or ._-");
    }
    const events = await context.turns.run(context, sandbox, await readBody(call, TurnRequest), executionId);
    return eventStream<TurnEvent>(call, async (emit) => {
      for await (const event of events) await emit(event);
    });
  })
  .post("/v1/sandboxes/:id/runtime/agents/run/cancel", async (call) => {
    const { context } = call.var;
    const { id } = findSandbox(context, call.req.param("id"));
    const { executionId } = await readBody(call, CancelRequest);
    return call.json({ cancelled: await context.turns.cancel(id, "you stopped it", executionId) });
  });
