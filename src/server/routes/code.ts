import { Hono } from "hono/tiny";
import { type CodeEvent, CodeRequest } from "../../api/code.ts";
import { listKernels, restartKernel, runCell } from "../../engine/kernels/sessions.ts";
import { bufferOutput } from "../../engine/sandboxes/output.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { eventStream, type Routes, readBody } from "../http.ts";

export const codeRoutes = new Hono<Routes>()
  .basePath("/v1/sandboxes/:id/runtime/code")
  .post("/exec", async (call) => {
    const { context } = call.var;
    const sandbox = findSandbox(context, call.req.param("id"));
    const output = bufferOutput();
    const outcome = await runCell(context, sandbox, await readBody(call, CodeRequest), output.add);
    return call.json({ ...outcome, ...output.read() });
  })
  .post("/stream", async (call) => {
    const { context } = call.var;
    const sandbox = findSandbox(context, call.req.param("id"));
    const request = await readBody(call, CodeRequest);
    return eventStream<CodeEvent>(call, async (emit) => {
      const data = await runCell(context, sandbox, request, (bytes, from) =>
        emit({ event: from, data: { base64: bytes.toBase64() } }),
      );
      await emit({ event: "result", data });
    });
  })
  .get("/kernels", (call) => call.json({ kernels: listKernels(findSandbox(call.var.context, call.req.param("id"))) }))
  .post("/kernels/:key/restart", async (call) => {
    const { context } = call.var;
    await restartKernel(context, findSandbox(context, call.req.param("id")), call.req.param("key"));
    return call.json({ success: true });
  });
