import { Hono } from "hono/tiny";
import * as v from "valibot";
import { type ExecEvent, ExecRequest, type ExecResult } from "../../api/exec.ts";
import { TangleError } from "../../base/errors.ts";
import { DEFAULTS } from "../../base/names.ts";
import { inSeconds, withDeadline } from "../../engine/deadline.ts";
import type { Context } from "../../engine/engine.ts";
import { Job, type OutputHandler } from "../../engine/sandboxes/job.ts";
import { bufferOutput } from "../../engine/sandboxes/output.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import { eventStream, isOn, type Routes, readBody } from "../http.ts";

export const WholeCommand = v.object({
  ...ExecRequest.entries,
  stdin: v.optional(v.literal(false, "needs …/commands/stream")),
});

/** Commands whose stdin is open, by `<sandboxId>/<commandId>`. */
const listening = new Map<string, Job>();

export function runCommand(
  context: Context,
  sandbox: SandboxRecord,
  { command, timeout = DEFAULTS.execTimeoutMs, ...options }: ExecRequest,
  onOutput: OutputHandler,
  onStart?: (commandId: string) => void,
): Promise<number> {
  const expired = (): TangleError =>
    new TangleError("TIMEOUT", `The command did not finish in ${inSeconds(timeout)}`, {
      cause: "it was ended, with everything it started",
      nextStep: "Allow longer with --timeout.",
    });
  return context.pool.use(sandbox, context.caller, async (box) => {
    const job = Job.shell(box, command, options);
    const key = `${sandbox.id}/${job.id}`;
    if (options.stdin) listening.set(key, job);
    onStart?.(job.id);
    try {
      return await withDeadline(context.signal, timeout, expired, (signal) => job.wait(onOutput, signal));
    } finally {
      listening.delete(key);
    }
  });
}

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
