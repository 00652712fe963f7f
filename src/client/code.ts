import type { CodeInput, CodeOutcome } from "../api/code.ts";
import { callForEvents } from "./call.ts";
import type { Client } from "./client.ts";
import { type OnOutput, streamInterrupted, workIsKept } from "./events.ts";
import { isHosted } from "./hosted/fit.ts";
import { locateRuntime } from "./sandboxes.ts";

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
