import { Hono } from "hono/tiny";
import { validate } from "../../base/validate.ts";
import { scratchFolder } from "../../engine/sandboxes/create.ts";
import { receiveUpload, uploadedSnapshot } from "../../engine/sandboxes/uploads.ts";
import { UploadId } from "../../workspace/source/upload.ts";
import type { Call, Routes } from "../http.ts";

const idOf = (call: Call): string =>
  validate(UploadId, call.req.param("id"), "VALIDATION_ERROR", "The request is not valid");

export const sourceRoutes: Hono<Routes> = new Hono<Routes>()
  .get("/v1/sources/:id", (call) => {
    uploadedSnapshot(call.var.context, idOf(call));
    return call.json({ id: idOf(call) });
  })
  .put("/v1/sources/:id", async (call) => {
    const { context } = call.var;
    await receiveUpload(context, idOf(call), call.req.raw.body ?? new Blob([]).stream(), scratchFolder(context.home));
    return call.json({ id: idOf(call) }, 201);
  });
