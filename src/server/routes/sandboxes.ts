import { Hono } from "hono/tiny";
import * as v from "valibot";
import { CreateRequest } from "../../api/create-request.ts";
import { type CreateEvent, ResumeSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { validate } from "../../base/validate.ts";
import { SILENT } from "../../drivers/driver.ts";
import { createSandbox } from "../../engine/sandboxes/create.ts";
import { describeSandbox, findSandbox, isListed } from "../../engine/sandboxes/records.ts";
import { endTerminals } from "../../engine/terminals/index.ts";
import { Count, eventStream, progressTo, type Routes, readBody } from "../http.ts";

const ListQuery = v.object({
  status: v.optional(v.string()),
  limit: v.optional(v.pipe(Count, v.minValue(1), v.maxValue(1000)), "1000"),
  offset: v.optional(Count, "0"),
});

export const sandboxRoutes = new Hono<Routes>()
  .post("/v1/sandboxes", async (call) => {
    const { context } = call.var;
    const { idempotencyKey, ...request } = await readBody(call, CreateRequest);
    const key = call.req.header("idempotency-key") ?? idempotencyKey ?? undefined;
    if (idempotencyKey && idempotencyKey !== key) {
      const cause = "idempotencyKey: differs from the Idempotency-Key header";
      throw new TangleError("VALIDATION_ERROR", "The request is not valid", { cause });
    }
    if (!call.req.header("accept")?.includes("text/event-stream")) {
      const record = await createSandbox(context, request, SILENT, key);
      return call.json(describeSandbox(context, record), 201);
    }
    return eventStream<CreateEvent>(call, async (emit) => {
      const record = await createSandbox(context, request, progressTo(emit), key);
      await emit({ event: "sandbox", data: describeSandbox(context, record) });
    });
  })
  .get("/v1/sandboxes", (call) => {
    const { context } = call.var;
    const { status, limit, offset } = validate(
      ListQuery,
      call.req.query(),
      "VALIDATION_ERROR",
      "The query is not valid",
    );
    const matching = context.store.sandboxes
      .all()
      .filter(isListed)
      .map((record) => describeSandbox(context, record))
      .filter((sandbox) => !status || sandbox.status === status);
    const sandboxes = matching.slice(offset, offset + limit);
    return call.json({ sandboxes, listingComplete: offset + limit >= matching.length });
  })
  .get("/v1/sandboxes/:id", ({ var: { context }, req, json }) =>
    json(describeSandbox(context, findSandbox(context, req.param("id")))),
  )
  .delete("/v1/sandboxes/:id", async ({ var: { context }, req, json }) => {
    const record = findSandbox(context, req.param("id"));
    const sandbox = describeSandbox(context, record);
    await context.turns.cancel(record.id, "its sandbox was deleted");
    await endTerminals(record.id, "its sandbox was deleted");
    await context.pool.remove(record, context.caller);
    return json({ ...sandbox, status: "deleted", expiresAt: undefined });
  })
  .post("/v1/sandboxes/:id/stop", async ({ var: { context }, req, json }) => {
    const record = findSandbox(context, req.param("id"));
    await context.turns.cancel(record.id, "its sandbox was stopped");
    await endTerminals(record.id, "its sandbox was stopped");
    await context.pool.stop(record.id, "somebody ran tangle sandbox stop");
    await context.pool.putAway(record, context.caller);
    return json(describeSandbox(context, record));
  })
  .post("/v1/sandboxes/:id/resume", async (call) => {
    const { context } = call.var;
    const { resources } = await readBody(call, ResumeSandbox);
    const record = findSandbox(context, call.req.param("id"));
    if (resources) await context.pool.changeLimits(record, resources);
    await context.pool.acceptLoss(record);
    await context.pool.use(record, context.caller, async () => {});
    return call.json(describeSandbox(context, findSandbox(context, record.id)));
  });
