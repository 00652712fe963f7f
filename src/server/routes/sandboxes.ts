import type { SANDBOX_ROUTES } from "../../api/sandbox-routes.ts";
import { TangleError } from "../../base/errors.ts";
import { SILENT } from "../../drivers/driver.ts";
import { createSandbox, scratchFolder } from "../../engine/sandboxes/create.ts";
import { describeSandbox, findSandbox, isListed } from "../../engine/sandboxes/records.ts";
import { receiveUpload, uploadedSnapshot } from "../../engine/sandboxes/uploads.ts";
import { endTerminals } from "../../engine/terminals/index.ts";
import type { Handlers } from "../handlers.ts";
import { progressTo } from "../http.ts";

export const sandboxHandlers: Handlers<typeof SANDBOX_ROUTES> = {
  async "POST /v1/sandboxes"({ context, request, headers, body: { idempotencyKey, ...wanted } }) {
    const key = headers["idempotency-key"] ?? idempotencyKey ?? undefined;
    if (idempotencyKey && idempotencyKey !== key) {
      const cause = "idempotencyKey: differs from the Idempotency-Key header";
      throw new TangleError("VALIDATION_ERROR", "The request is not valid", { cause });
    }
    if (!request.headers.get("accept")?.includes("text/event-stream")) {
      return describeSandbox(context, await createSandbox(context, wanted, SILENT, key));
    }
    return async (emit) => {
      const record = await createSandbox(context, wanted, progressTo(emit), key);
      await emit({ event: "sandbox", data: describeSandbox(context, record) });
    };
  },
  "GET /v1/sandboxes"({ context, query: { status, limit, offset } }) {
    const matching = context.store.sandboxes
      .all()
      .filter(isListed)
      .map((record) => describeSandbox(context, record))
      .filter((sandbox) => !status || sandbox.status === status);
    return { sandboxes: matching.slice(offset, offset + limit), listingComplete: offset + limit >= matching.length };
  },
  "GET /v1/sandboxes/{id}": ({ context, params }) => describeSandbox(context, findSandbox(context, params.id)),
  async "DELETE /v1/sandboxes/{id}"({ context, params }) {
    const record = findSandbox(context, params.id);
    const sandbox = describeSandbox(context, record);
    await context.turns.cancel(record.id, "its sandbox was deleted");
    await endTerminals(record.id, "its sandbox was deleted");
    await context.pool.remove(record, context.caller);
    return { ...sandbox, status: "deleted" as const, expiresAt: undefined };
  },
  async "POST /v1/sandboxes/{id}/stop"({ context, params }) {
    const record = findSandbox(context, params.id);
    await context.turns.cancel(record.id, "its sandbox was stopped");
    await endTerminals(record.id, "its sandbox was stopped");
    await context.pool.stop(record.id, "somebody ran tangle sandbox stop");
    await context.pool.fetchFiles(record, context.caller);
    return describeSandbox(context, record);
  },
  async "POST /v1/sandboxes/{id}/resume"({ context, params, body: { resources } }) {
    const record = findSandbox(context, params.id);
    if (resources) await context.pool.changeLimits(record, resources);
    await context.pool.acceptLoss(record);
    await context.pool.use(record, context.caller, async () => {});
    return describeSandbox(context, findSandbox(context, record.id));
  },
  "GET /v1/sources/{id}"({ context, params: { id } }) {
    uploadedSnapshot(context, id);
    return { id };
  },
  async "PUT /v1/sources/{id}"({ context, params: { id }, body }) {
    await receiveUpload(context, id, body, scratchFolder(context.home));
    return { id };
  },
};
