import { TangleError } from "../../base/errors.ts";
import { SILENT } from "../../drivers/driver.ts";
import { createSandbox, scratchFolder } from "../../engine/sandboxes/create.ts";
import { describeSandbox, findSandbox, isListed } from "../../engine/sandboxes/records.ts";
import { receiveUpload, uploadedSnapshot } from "../../engine/sandboxes/uploads.ts";
import { endTerminals } from "../../engine/terminals/index.ts";
import type { Handlers } from "../handlers.ts";
import { progressTo } from "../http.ts";

export const sandboxHandlers: Handlers<"Sandboxes"> = {
  async "POST /v1/sandboxes"({ context, request, headers, body: { idempotencyKey, ...wanted } }) {
    const key = headers["idempotency-key"] ?? idempotencyKey ?? undefined;
    if (idempotencyKey && idempotencyKey !== key) {
      const cause = "idempotencyKey: differs from the Idempotency-Key header";
      throw new TangleError("VALIDATION_ERROR", "The request is not valid", { cause });
    }
    if (!request.header("accept")?.includes("text/event-stream")) {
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
  "GET /v1/sandboxes/{id}": ({ context, sandbox }) => describeSandbox(context, sandbox),
  async "DELETE /v1/sandboxes/{id}"({ context, sandbox }) {
    const before = describeSandbox(context, sandbox);
    await context.turns.cancel(sandbox.id, "its sandbox was deleted");
    await endTerminals(sandbox.id, "its sandbox was deleted");
    await context.pool.remove(sandbox, context.caller);
    return { ...before, status: "deleted" as const, expiresAt: undefined };
  },
  async "POST /v1/sandboxes/{id}/stop"({ context, sandbox }) {
    await context.turns.cancel(sandbox.id, "its sandbox was stopped");
    await endTerminals(sandbox.id, "its sandbox was stopped");
    await context.pool.stop(sandbox.id, "somebody ran tangle sandbox stop");
    await context.pool.fetchFiles(sandbox, context.caller);
    return describeSandbox(context, sandbox);
  },
  async "POST /v1/sandboxes/{id}/resume"({ context, sandbox, body: { resources } }) {
    if (resources) await context.pool.changeLimits(sandbox, resources);
    await context.pool.acceptLoss(sandbox);
    await context.pool.use(sandbox, context.caller, async () => {});
    return describeSandbox(context, findSandbox(context, sandbox.id));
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
