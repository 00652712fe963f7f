import type { PruneReport, PruneRequest } from "../api/prune.ts";
import { spendReserveIfNeeded } from "../base/full-disk.ts";
import { callForEvents } from "./call.ts";
import type { Client } from "./client.ts";
import { streamInterrupted } from "./events.ts";

export async function prune(client: Client, body: PruneRequest, onStep: (step: string) => void): Promise<PruneReport> {
  if (client.target.kind === "local") spendReserveIfNeeded(client.target.home);
  for await (const { event, data } of callForEvents(client, "POST /v1/prune", { body })) {
    if (event === "pruned") return data;
    if (event === "progress") onStep(data.message);
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("pruning ended", { nextStep: "Run it again." });
}
