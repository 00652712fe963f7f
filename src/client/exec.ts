// Running a command or a cell of code in a sandbox, with its output as it comes. The hosted service sends it at the end.
import type { CodeInput, CodeOutcome } from "../api/code.ts";
import type { ExecRequest, ExecResult } from "../api/exec.ts";
import { TangleError } from "../base/errors.ts";
import { call, callForEvents } from "./call.ts";
import { type Client, eitherSignal } from "./client.ts";
import { streamInterrupted, workIsKept } from "./events.ts";
import { isHosted } from "./hosted/fit.ts";
import { lacking } from "./hosted/lacking.ts";
import { locateRuntime } from "./sandboxes.ts";

const INPUT_PATIENCE_MS = 200;

/** Awaited, so a slow reader slows the command. */
export type OnOutput = (stream: "stdout" | "stderr", bytes: Uint8Array) => void | Promise<void>;

export interface ExecStreams {
  /** Need never end: the command's exit does not wait for it. */
  stdin?: AsyncIterable<Uint8Array>;
  onOutput: OnOutput;
}

type Finished = ExecResult & Partial<CodeOutcome>;

/** The hosted service's reply comes bare, or under `result` or `data`. */
async function passOutputOn(answer: unknown, onOutput: OnOutput): Promise<Finished> {
  const reply = answer as (Finished & { result?: Finished; data?: Finished }) | null;
  const finished = reply?.result ?? reply?.data ?? reply;
  if (typeof finished?.exitCode !== "number") {
    throw new TangleError("UNAVAILABLE", "The server's answer could not be read", { cause: "it has no exit code" });
  }
  for (const stream of ["stdout", "stderr"] as const) {
    if (finished[stream]) await onOutput(stream, Buffer.from(finished[stream]));
  }
  return finished;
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
    // Scripts and CI jobs often hold stdin open and never write to it, so only input that is there is refused.
    const input = stdin && (await Promise.race([stdin[Symbol.asyncIterator]().next(), Bun.sleep(INPUT_PATIENCE_MS)]));
    if (input && !input.done) throw lacking("Input to a command");
    const reply = await call(client, "POST /v1/sandboxes/{id}/runtime/terminals/commands", { params, body: request });
    return (await passOutputOn(reply, onOutput)).exitCode;
  }
  const hangUp = new AbortController();
  const signal = eitherSignal(client, hangUp.signal);

  async function forward(input: AsyncIterable<Uint8Array>, commandId: string): Promise<void> {
    const route = "POST /v1/sandboxes/{id}/runtime/commands/{commandId}/stdin";
    const command = { params: { ...params, commandId }, signal };
    const headers = { "content-type": "application/octet-stream" };
    try {
      for await (const body of input) await call(client, route, { ...command, body, headers });
      await call(client, route, { ...command, query: { end: true } });
    } catch (thrown) {
      // A command that is not found is over, and did not want the rest.
      if (TangleError.from(thrown).code !== "NOT_FOUND") hangUp.abort(thrown);
    }
  }

  const body = { ...request, stdin: stdin !== undefined };
  const events = callForEvents(client, "POST /v1/sandboxes/{id}/runtime/commands/stream", { params, body, signal });
  try {
    for await (const { event, data } of events) {
      if (event === "exit") return data.exitCode;
      if (event === "stdout" || event === "stderr") await onOutput(event, Buffer.from(data.base64, "base64"));
      if (event === "started" && stdin) void forward(stdin, data.commandId);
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
  if (await isHosted(client)) {
    const reply = await call(client, "POST /v1/sandboxes/{id}/runtime/code/exec", { params, body });
    const { exitCode, durationMs = 0, results = [] } = await passOutputOn(reply, onOutput);
    // Its other kinds of result, such as data frames, have no documented fields.
    const shown = results.map((result): CodeOutcome["results"][number] => {
      if (result.type === "image" && typeof result.data === "string") return { ...result, mimeType: "image/png" };
      return { type: "text", text: (result.type === "text" && result.text) || JSON.stringify(result) };
    });
    return { exitCode, durationMs, results: shown, notes: [] };
  }
  const events = callForEvents(client, "POST /v1/sandboxes/{id}/runtime/code/stream", { params, body });
  for await (const { event, data } of events) {
    if (event === "result") return data;
    await onOutput(event, Buffer.from(data.base64, "base64"));
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("the code ended", workIsKept(box));
}
