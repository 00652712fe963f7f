// Where a documented route does the job of one of ours.

import type { CodeInput, CodeOutcome } from "../../api/code.ts";
import type { ExecRequest, ExecResult } from "../../api/exec.ts";
import type { FileInput, FileReplies } from "../../api/files.ts";
import { TangleError } from "../../base/errors.ts";
import { call } from "../call.ts";
import type { Client } from "../client.ts";
import type { OnOutput } from "../events.ts";
import { lacking } from "./lacking.ts";

const INPUT_PATIENCE_MS = 200;

/** Scripts and CI jobs often hold stdin open and never write to it, so only input that is there is refused. */
async function refuseInput(stdin: AsyncIterable<Uint8Array>): Promise<void> {
  const first = await Promise.race([stdin[Symbol.asyncIterator]().next(), Bun.sleep(INPUT_PATIENCE_MS)]);
  if (first && !first.done) throw lacking("Input to a command");
}

/** A reply comes bare, or under `result` or `data`. */
async function passOutputOn<Reply>(answer: unknown, onOutput: OnOutput): Promise<ExecResult & Reply> {
  type Finished = ExecResult & Reply;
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

/** The output comes when the command ends. */
export async function execWhole(
  client: Client,
  params: { id: string },
  request: Omit<ExecRequest, "stdin">,
  onOutput: OnOutput,
  stdin?: AsyncIterable<Uint8Array>,
): Promise<number> {
  if (stdin) await refuseInput(stdin);
  const reply = await call(client, "POST /v1/sandboxes/{id}/runtime/terminals/commands", { params, body: request });
  return (await passOutputOn(reply, onOutput)).exitCode;
}

export async function runCodeWhole(
  client: Client,
  params: { id: string },
  cell: CodeInput,
  onOutput: OnOutput,
): Promise<CodeOutcome> {
  const reply = await call(client, "POST /v1/sandboxes/{id}/runtime/code/exec", { params, body: cell });
  const { exitCode, durationMs = 0, results = [] } = await passOutputOn<Partial<CodeOutcome>>(reply, onOutput);
  // Its other kinds of result, such as data frames, have no documented fields.
  const shown = results.map((result): CodeOutcome["results"][number] => {
    if (result.type === "image" && typeof result.data === "string") return { ...result, mimeType: "image/png" };
    return { type: "text", text: (result.type === "text" && result.text) || JSON.stringify(result) };
  });
  return { exitCode, durationMs, results: shown, notes: [] };
}

/** Fetches the whole file, and keeps the part that was asked for. */
export async function readFilePart(
  client: Client,
  params: { id: string },
  { path, encoding = "utf8", offset = 0, length = Number.POSITIVE_INFINITY }: FileInput<"read">,
): Promise<FileReplies["read"]> {
  const body = { path, encoding: "base64" as const };
  const { data } = await call(client, "POST /v1/sandboxes/{id}/runtime/files/read", { params, body });
  const bytes = Buffer.from(data.content, data.encoding === "base64" ? "base64" : "utf8");
  return { content: bytes.subarray(offset, offset + length).toString(encoding), encoding, size: bytes.length };
}
