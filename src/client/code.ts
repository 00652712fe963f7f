import type { CodeEvent, CodeInput, CodeOutcome } from "../api/code.ts";
import { errorFromBody } from "../api/error-body.ts";
import type { Client } from "./client.ts";
import { ACCEPT_EVENTS, readEvents, streamInterrupted, workIsKept } from "./events.ts";
import type { ExecStreams } from "./exec.ts";
import { isHosted } from "./hosted/fit.ts";
import { locateRuntime } from "./sandboxes.ts";

/** Runs one cell in its session's kernel. Aborting the client ends that kernel. */
export async function runCode(
  client: Client,
  box: string,
  body: CodeInput,
  onOutput: ExecStreams["onOutput"],
): Promise<CodeOutcome> {
  const runtime = await locateRuntime(client, box);
  if (await isHosted(client))
    return (await import("./hosted/fallbacks.ts")).runCodeWhole(client, runtime, body, onOutput);
  const response = await client.send("POST", `${runtime}/code/stream`, { body, headers: ACCEPT_EVENTS });
  for await (const { event, data } of readEvents<CodeEvent>(response)) {
    if (event === "result") return data;
    if (event === "error") throw errorFromBody(data, { code: "INTERNAL", message: "The code could not be run" });
    await onOutput(event, Buffer.from(data.base64, "base64"));
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("the code ended", workIsKept(box));
}
