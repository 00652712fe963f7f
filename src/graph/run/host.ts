// A run that a server drives, through its own routes and so under its own rules for the caller.

import type { StoredRun } from "../../api/graph/run-api.ts";
import { errorFromResponse } from "../../client/api-error.ts";
import { type Client, readJson } from "../../client/client.ts";
import { headOf } from "../inspect.ts";
import { findSeats } from "../seats.ts";
import { driveRun } from "./drive.ts";
import type { Entry, Terms } from "./entries.ts";
import { agentsOf } from "./flow-index.ts";
import { foldRun, loadRun } from "./load.ts";
import type { Runner } from "./runner.ts";
import { mergeSeatOptions } from "./state.ts";
import { verdictOf } from "./verdict.ts";

export interface Hosting {
  fetch(request: Request): Response | Promise<Response>;
  signal: AbortSignal;
  terms: Terms;
  onTakenUp(runner: Pick<Runner, "answer">): void;
}

function ownClient({ fetch, signal: whole }: Hosting): Client {
  const send: Client["send"] = async (method, path, options) => {
    const { query = {}, body, headers, signal } = { signal: whole, ...options };
    const url = new URL(path, "http://localhost");
    for (const [key, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(key, String(value));
    signal?.throwIfAborted();
    const response = await fetch(new Request(url.href, { method, headers, body: JSON.stringify(body), signal }));
    if (!response.ok) throw await errorFromResponse(response, false);
    return response;
  };
  const target = { kind: "local", home: "", env: {} } as const;
  return { target, signal: whole, send, json: async (...request) => readJson(await send(...request)) };
}

/** Resolves when the run comes to rest. */
export async function hostRun(id: string, hosting: Hosting): Promise<void> {
  const { terms, onTakenUp } = hosting;
  const client = ownClient(hosting);
  const { state } = await loadRun(client, id);
  // A client wrote the journal, so a seat command in it is never run here.
  const { seat, account } = mergeSeatOptions(state.seats, terms.seats);
  const agents = state.walk.top.ending ? [] : agentsOf(state.plan.graph);
  const seats = await findSeats(client, agents, { seat, account, runtime: state.plan.runtime }, {});
  await driveRun(client, id, { opening: [{ type: "resumed", ...terms }], seats, watcher: {}, onTakenUp });
}

/** The id of the changes that a run completed with. One that has not completed can still go on. */
export function finalChangesOf(stored: StoredRun): string | undefined {
  const state = foldRun(stored as StoredRun<Entry>);
  return verdictOf(state, false).status === "completed" ? headOf(state) : undefined;
}
