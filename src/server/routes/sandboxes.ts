import { availableParallelism, totalmem } from "node:os";
import type { Sandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { type Progress, SILENT } from "../../drivers/driver.ts";
import { createSandbox, scratchFolder } from "../../engine/sandboxes/create.ts";
import { deleteSandbox } from "../../engine/sandboxes/operations.ts";
import { describeSandbox, findSandbox, isListed } from "../../engine/sandboxes/records.ts";
import { receiveUpload, uploadedSnapshot } from "../../engine/sandboxes/uploads.ts";
import { endTerminals } from "../../engine/terminals/index.ts";
import { spaceAt } from "../../limits/machine.ts";
import type { Handlers } from "../handlers.ts";
import { progressTo } from "../http.ts";

export const sandboxHandlers: Handlers<"Sandboxes"> = {
  async "POST /v1/sandboxes"({ context, request, headers, body: { idempotencyKey, ...wanted } }) {
    const key = headers["idempotency-key"] ?? idempotencyKey ?? undefined;
    if (idempotencyKey && idempotencyKey !== key) {
      const cause = "idempotencyKey: differs from the Idempotency-Key header";
      throw new TangleError("VALIDATION_ERROR", "The request is not valid", { cause });
    }
    async function create(progress: Progress): Promise<Sandbox> {
      const isReplay = Boolean(key && context.store.sandboxes.latest("idempotencyKey", key));
      const record = await createSandbox(context, wanted, progress, key);
      const createReceipt = {
        outcome: isReplay ? "idempotent_replay" : "created",
        idempotencyKeyApplied: Boolean(key),
      } as const;
      return { ...describeSandbox(context, record), createReceipt };
    }
    if (!request.header("accept")?.includes("text/event-stream")) return create(SILENT);
    return async (emit) => emit({ event: "sandbox", data: await create(progressTo(emit)) });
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
  async "DELETE /v1/sandboxes/{id}"({ context, sandbox, query }) {
    const before = describeSandbox(context, sandbox);
    const doomed = [sandbox];
    for (const one of doomed) {
      if (query.cascade) doomed.push(...context.store.sandboxes.find("WHERE doc ->> 'parentId' = ?", one.id));
      await deleteSandbox(context, one, "its sandbox was deleted");
    }
    return { ...before, status: "deleted", outcome: "destroyed", expiresAt: undefined } as const;
  },
  "GET /v1/shapes"({ context }) {
    const [memoryMB, diskGB] = [totalmem() / 2 ** 20, spaceAt(context.home).free / 2 ** 30].map(Math.floor);
    return {
      presets: [],
      default: null,
      ceiling: { cpuCores: availableParallelism(), memoryMB, diskGB: Math.max(diskGB ?? 0, 1) },
    };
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
