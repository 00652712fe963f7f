import { Hono } from "hono/tiny";
import { ToolAnswer } from "../../api/client-steps.ts";
import { VerifyChanges } from "../../api/prompt.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { verifyChanges } from "../../engine/sandboxes/verify.ts";
import { findChanges } from "../../engine/store/changes.ts";
import { answerToolRequest } from "../../engine/turns/client-tools.ts";
import { type Routes, readBody } from "../http.ts";

export const clientStepRoutes = new Hono<Routes>()
  .post("/v1/tool-requests/:id", async (call) => {
    const { text } = await readBody(call, ToolAnswer);
    return call.json({ delivered: answerToolRequest(call.req.param("id"), text) });
  })
  .post("/v1/changes/:id/verify", async (call) => {
    const { context } = call.var;
    const { sandboxId, changes } = findChanges(context, call.req.param("id"));
    const { template } = findSandbox(context, sandboxId);
    return call.json(await verifyChanges(context, template, changes, await readBody(call, VerifyChanges), () => {}));
  });
