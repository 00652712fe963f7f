import type { OUTPUT_EVENTS } from "../../api/exec.ts";
import type { EventOf } from "../../api/route.ts";
import { TangleError } from "../../base/errors.ts";
import { listKernels, restartKernel, runCell } from "../../engine/kernels/sessions.ts";
import { bufferOutput } from "../../engine/sandboxes/output.ts";
import { listening, runCommand } from "../../engine/sandboxes/run-command.ts";
import type { Handlers } from "../handlers.ts";
import { type Emit, succeed } from "../http.ts";

const outputTo =
  (emit: Emit<EventOf<typeof OUTPUT_EVENTS>>) =>
  (bytes: Uint8Array, event: "stdout" | "stderr"): Promise<void> =>
    emit({ event, data: { base64: bytes.toBase64() } });

export const commandHandlers: Handlers<"Commands"> = {
  async "POST /v1/sandboxes/{id}/runtime/terminals/commands"({ context, sandbox, body }) {
    const output = bufferOutput();
    const exitCode = await runCommand(context, sandbox, body, output.add);
    return { result: { exitCode, ...output.read() } };
  },
  "POST /v1/sandboxes/{id}/runtime/commands/stream"({ context, sandbox, body }) {
    return async (emit) => {
      const onStart = (commandId: string): void => void emit({ event: "started", data: { commandId } });
      const exitCode = await runCommand(context, sandbox, body, outputTo(emit), onStart);
      await emit({ event: "exit", data: { exitCode } });
    };
  },
  async "POST /v1/sandboxes/{id}/runtime/commands/{commandId}/stdin"({ params, sandbox, query, body }) {
    const job = listening.get(`${sandbox.id}/${params.commandId}`);
    const over = new TangleError("NOT_FOUND", "The command is over, or takes no input");
    if (!job) throw over;
    for await (const bytes of body) await job.write(bytes).catch(() => Promise.reject(over));
    if (query.end) job.endInput();
    return { success: true };
  },
  async "POST /v1/sandboxes/{id}/runtime/code/exec"({ context, sandbox, body }) {
    const output = bufferOutput();
    const outcome = await runCell(context, sandbox, body, output.add);
    return succeed({ ...outcome, ...output.read() });
  },
  "POST /v1/sandboxes/{id}/runtime/code/stream"({ context, sandbox, body }) {
    return async (emit) => emit({ event: "result", data: await runCell(context, sandbox, body, outputTo(emit)) });
  },
  "GET /v1/sandboxes/{id}/runtime/code/kernels": ({ sandbox }) => ({ kernels: listKernels(sandbox) }),
  async "POST /v1/sandboxes/{id}/runtime/code/kernels/{key}/restart"({ context, params, sandbox }) {
    await restartKernel(context, sandbox, params.key);
    return { success: true };
  },
};
