import type { CODE_ROUTES } from "../../api/code.ts";
import { listKernels, restartKernel, runCell } from "../../engine/kernels/sessions.ts";
import { bufferOutput } from "../../engine/sandboxes/output.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import type { Handlers } from "../handlers.ts";

export const codeHandlers: Handlers<typeof CODE_ROUTES> = {
  async "POST /v1/sandboxes/{id}/runtime/code/exec"({ context, params, body }) {
    const output = bufferOutput();
    const outcome = await runCell(context, findSandbox(context, params.id), body, output.add);
    return { ...outcome, ...output.read() };
  },
  "POST /v1/sandboxes/{id}/runtime/code/stream"({ context, params, body }) {
    const sandbox = findSandbox(context, params.id);
    return async (emit) => {
      const data = await runCell(context, sandbox, body, (bytes, from) =>
        emit({ event: from, data: { base64: bytes.toBase64() } }),
      );
      await emit({ event: "result", data });
    };
  },
  "GET /v1/sandboxes/{id}/runtime/code/kernels": ({ context, params }) => ({
    kernels: listKernels(findSandbox(context, params.id)),
  }),
  async "POST /v1/sandboxes/{id}/runtime/code/kernels/{key}/restart"({ context, params }) {
    await restartKernel(context, findSandbox(context, params.id), params.key);
    return { success: true };
  },
};
