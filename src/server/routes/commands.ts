import type { EXEC_ROUTES } from "../../api/exec.ts";
import { TangleError } from "../../base/errors.ts";
import { bufferOutput } from "../../engine/sandboxes/output.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { listening, runCommand } from "../../engine/sandboxes/run-command.ts";
import type { Handlers } from "../handlers.ts";

export const execHandlers: Handlers<typeof EXEC_ROUTES> = {
  async "POST /v1/sandboxes/{id}/runtime/terminals/commands"({ context, params, body }) {
    const output = bufferOutput();
    const exitCode = await runCommand(context, findSandbox(context, params.id), body, output.add);
    return { result: { exitCode, ...output.read() } };
  },
  "POST /v1/sandboxes/{id}/runtime/commands/stream"({ context, params, body }) {
    const sandbox = findSandbox(context, params.id);
    return async (emit) => {
      const exitCode = await runCommand(
        context,
        sandbox,
        body,
        (bytes, from) => emit({ event: from, data: { base64: bytes.toBase64() } }),
        (commandId) => void emit({ event: "started", data: { commandId } }),
      );
      await emit({ event: "exit", data: { exitCode } });
    };
  },
  async "POST /v1/sandboxes/{id}/runtime/commands/{commandId}/stdin"({ context, params, query, body }) {
    const job = listening.get(`${findSandbox(context, params.id).id}/${params.commandId}`);
    const over = new TangleError("NOT_FOUND", "The command is over, or takes no input");
    if (!job) throw over;
    for await (const bytes of body) await job.write(bytes).catch(() => Promise.reject(over));
    if (query.end) job.endInput();
    return { success: true };
  },
};
