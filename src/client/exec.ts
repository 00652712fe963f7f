import { errorFromBody } from "../api/error-body.ts";
import type { ExecEvent, ExecRequest } from "../api/exec.ts";
import { TangleError } from "../base/errors.ts";
import type { Client } from "./client.ts";
import { ACCEPT_EVENTS, readEvents, streamInterrupted, workIsKept } from "./events.ts";
import { isHosted } from "./hosted/fit.ts";
import { locateRuntime } from "./sandboxes.ts";

export interface ExecStreams {
  /** Need never end: the command's exit does not wait for it. */
  stdin?: AsyncIterable<Uint8Array>;
  /** Awaited, so a slow reader slows the command. */
  onOutput(stream: "stdout" | "stderr", bytes: Uint8Array): void | Promise<void>;
}

async function forwardStdin(
  client: Client,
  path: string,
  stdin: AsyncIterable<Uint8Array>,
  signal: AbortSignal,
): Promise<void> {
  const headers = { "content-type": "application/octet-stream" };
  try {
    for await (const body of stdin) await client.send("POST", path, { body, headers, signal });
    await client.send("POST", path, { query: { end: 1 }, signal });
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
  const runtime = await locateRuntime(client, box);
  if (await isHosted(client)) {
    return (await import("./hosted/fallbacks.ts")).execWhole(client, runtime, request, { stdin, onOutput });
  }
  const commands = `${runtime}/commands`;
  const hangUp = new AbortController();
  const signal = client.signal ? AbortSignal.any([client.signal, hangUp.signal]) : hangUp.signal;
  const body = { ...request, stdin: stdin !== undefined };
  const response = await client.send("POST", `${commands}/stream`, { body, headers: ACCEPT_EVENTS, signal });
  try {
    for await (const { event, data } of readEvents<ExecEvent>(response)) {
      if (event === "exit") return data.exitCode;
      if (event === "error") throw errorFromBody(data, { code: "INTERNAL", message: "The command could not be run" });
      if (event === "stdout" || event === "stderr") await onOutput(event, Buffer.from(data.base64, "base64"));
      if (event === "started" && stdin) {
        const path = `${commands}/${encodeURIComponent(data.commandId)}/stdin`;
        forwardStdin(client, path, stdin, signal).catch((thrown) => hangUp.abort(thrown));
      }
    }
    signal.throwIfAborted();
    throw streamInterrupted("the command ended", workIsKept(box));
  } finally {
    hangUp.abort();
  }
}
