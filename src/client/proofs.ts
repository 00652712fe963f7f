import type * as v from "valibot";
import type { ProgressEvent } from "../api/sandbox.ts";
import type { Proof, ProveTask } from "../api/verification.ts";
import { callForEvents } from "./call.ts";
import type { Client } from "./client.ts";
import { streamInterrupted } from "./events.ts";

export async function proveTask(
  client: Client,
  body: v.InferInput<typeof ProveTask>,
  onProgress?: (event: ProgressEvent) => void,
): Promise<Proof> {
  for await (const update of callForEvents(client, "POST /v1/verify/task", { body })) {
    if (update.event === "proved") return update.data;
    onProgress?.(update);
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("its tests ended", { nextStep: "Try again." });
}
