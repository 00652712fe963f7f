import type { PruneEvent, PruneReport, PruneRequest } from "../api/prune.ts";
import { TangleError } from "../base/errors.ts";
import { spendReserveIfNeeded } from "../base/full-disk.ts";
import type { Client } from "./client.ts";
import { ACCEPT_EVENTS, readEvents, streamInterrupted } from "./events.ts";

export async function prune(client: Client, body: PruneRequest, onStep: (step: string) => void): Promise<PruneReport> {
  if (client.target.kind === "local") spendReserveIfNeeded(client.target.home);
  const response = await client.send("POST", "/v1/prune", { body, headers: ACCEPT_EVENTS });
  for await (const { event, data } of readEvents<PruneEvent>(response)) {
    if (event === "pruned") return data;
    if (event === "error") throw TangleError.fromWire(data.error);
    if (event === "progress") onStep(data.message);
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("pruning ended", { nextStep: "Run it again." });
}
