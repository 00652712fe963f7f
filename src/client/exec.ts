// Running a command or a cell of code in a sandbox, with its output as it comes.

import type { CodeInput, CodeOutcome } from "../api/code.ts";
import type { ExecRequest } from "../api/exec.ts";
import { TangleError } from "../base/errors.ts";
import { call, callForEvents } from "./call.ts";
import type { Client } from "./client.ts";
import { type OnOutput, streamInterrupted, workIsKept } from "./events.ts";
import { isHosted } from "./hosted/fit.ts";
import { locateRuntime } from "./sandboxes.ts";

export interface ExecStreams {
  /** Need never end: the command's exit does not wait for it. */
  stdin?: AsyncIterable<Uint8Array>;
  onOutput: OnOutput;
}

async function forwardStdin(
  client: Client,
  params: { id: string; commandId: string },
  stdin: AsyncIterable<Uint8Array>,
  signal: AbortSignal,
): Promise<void> {
  const route = "POST /v1/sandboxes/{id}/runtime/commands/{commandId}/stdin";
  const headers = { "content-type": "application/octet-stream" };
  try {
    for await (const body of stdin) await call(client, route, { params, body, headers, signal });
    await call(client, route, { params, query: { end: true }, signal });
  } catch (thrown) {
    // The command is over, and did not want the rest.
    if (TangleError.from(thrown).code !== "NOT_FOUND") throw thrown;
  }
}

/** Runs a shell script in a sandbox and returns its exit code. Any other way out kills it. */
export async function execCommand(
  client: Client,
  box: string,
  request: Omit<ExecRequest, "stdin">,
  { stdin, onOutput }: ExecStreams,
): Promise<number> {
  const params = await locateRuntime(client, box);
  if (await isHosted(client)) {
    return (await import("./hosted/fallbacks.ts")).execWhole(client, params, request, onOutput, stdin);
  }
  const hangUp = new AbortController();
  const signal = client.signal ? AbortSignal.any([client.signal, hangUp.signal]) : hangUp.signal;
  const body = { ...request, stdin: stdin !== undefined };
  const events = callForEvents(client, "POST /v1/sandboxes/{id}/runtime/commands/stream", { params, body, signal });
  try {
    for await (const { event, data } of events) {
      if (event === "exit") return data.exitCode;
      if (event === "stdout" || event === "stderr") await onOutput(event, Buffer.from(data.base64, "base64"));
      if (event === "started" && stdin) {
        forwardStdin(client, { ...params, commandId: data.commandId }, stdin, signal).catch((thrown) =>
          hangUp.abort(thrown),
        );
      }
    }
    signal.throwIfAborted();
    throw streamInterrupted("the command ended", workIsKept(box));
  } finally {
    hangUp.abort();
  }
}

/** Runs one cell in its session's kernel. Aborting the client ends that kernel. */
export async function runCode(client: Client, box: string, body: CodeInput, onOutput: OnOutput): Promise<CodeOutcome> {
  const params = await locateRuntime(client, box);
  if (await isHosted(client))
    return (await import("./hosted/fallbacks.ts")).runCodeWhole(client, params, body, onOutput);
  const events = callForEvents(client, "POST /v1/sandboxes/{id}/runtime/code/stream", { params, body });
  for await (const { event, data } of events) {
    if (event === "result") return data;
    await onOutput(event, Buffer.from(data.base64, "base64"));
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("the code ended", workIsKept(box));
}
