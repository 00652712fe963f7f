import { Hono } from "hono/tiny";
import * as v from "valibot";
import { type ExecEvent, ExecRequest, type ExecResult } from "../../api/exec.ts";
import { TangleError } from "../../base/errors.ts";
import { bufferOutput } from "../../engine/sandboxes/output.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { listening, runCommand } from "../../engine/sandboxes/run-command.ts";
import { eventStream, isOn, type Routes, readBody } from "../http.ts";

export const WholeCommand = v.object({
  ...ExecRequest.entries,
  stdin: v.optional(v.literal(false, "needs …/commands/stream")),
});

export const commandRoutes = new Hono<Routes>()
  .basePath("/v1/sandboxes/:id/runtime")
  .post("/terminals/commands", async (call) => {
    const { context } = call.var;
    const sandbox = findSandbox(context, call.req.param("id"));
    const request = await readBody(call, WholeCommand);
    const output = bufferOutput();
    const result: ExecResult = { exitCode: await runCommand(context, sandbox, request, output.add), ...output.read() };
    return call.json({ result });
  })
  .post("/commands/stream", async (call) => {
    const { context } = call.var;
    const sandbox = findSandbox(context, call.req.param("id"));
    const request = await readBody(call, ExecRequest);
    return eventStream<ExecEvent>(call, async (emit) => {
      const exitCode = await runCommand(
        context,
        sandbox,
        request,
        (bytes, from) => emit({ event: from, data: { base64: bytes.toBase64() } }),
        (commandId) => void emit({ event: "started", data: { commandId } }),
      );
      await emit({ event: "exit", data: { exitCode } });
    });
  })
  .post("/commands/:commandId/stdin", async (call) => {
    const { id } = findSandbox(call.var.context, call.req.param("id"));
    const job = listening.get(`${id}/${call.req.param("commandId")}`);
    const over = new TangleError("NOT_FOUND", "The command is over, or takes no input");
    if (!job) throw over;
    const isLast = isOn(call, "end");
    for await (const bytes of call.req.raw.body ?? []) await job.write(bytes).catch(() => Promise.reject(over));
    if (isLast) job.endInput();
    return call.json({ success: true });
  });
