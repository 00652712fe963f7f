// Watching a run that a server drives.

import { TangleError } from "../../base/errors.ts";
import type { Client } from "../../client/client.ts";
import { followRun } from "../../client/graph-runs.ts";
import { pause } from "../../client/request.ts";
import type { Entry } from "./entries.ts";
import type { LoadedRun } from "./load.ts";

const RETRY_MS = 500;
const PATIENCE_MS = 2 * 60_000;

export interface Follower {
  onEntry(entry: Entry): void;
  onLost(): void;
}

/** Keeps `run` up to date until it comes to rest, through restarts of the server. */
export async function followToRest(
  client: Client,
  { stored, state }: LoadedRun,
  { onEntry, onLost }: Follower,
): Promise<void> {
  for (let lostAt: number | undefined; ; await pause(RETRY_MS, client.signal)) {
    try {
      for await (const { event, data } of await followRun<Entry>(client, stored.id, stored.entries.length)) {
        lostAt = undefined;
        if (event === "rest") return;
        for (const entry of event === "entries" ? data.entries : []) {
          stored.entries.push(entry);
          state.apply(entry);
          onEntry(entry);
        }
      }
    } catch (thrown) {
      if (!TangleError.from(thrown).retryable) throw thrown;
    }
    client.signal?.throwIfAborted();
    if (lostAt === undefined) onLost();
    lostAt ??= Date.now();
    if (Date.now() - lostAt < PATIENCE_MS) continue;
    throw new TangleError("STREAM_INTERRUPTED", "The server has not come back", {
      nextStep: "It goes on with the run when it does.",
      fix: `tangle graph inspect ${stored.id}`,
    });
  }
}
