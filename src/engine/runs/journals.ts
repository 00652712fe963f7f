// Append-only journals of runs that a client drives. Only the holder of a journal's lease may add to it.

import { TangleError } from "../../contract/errors.ts";
import type { LeaseEvent } from "../../contract/supervisor-api.ts";
import type { Context } from "../engine.ts";
import type { Store } from "../store/store.ts";

/** The entries that were added together. */
export interface EntryRecord {
  id: string;
  journalId: string;
  entries: unknown[];
}

/** In memory, since a lease lasts only as long as its connection. */
const leases = new Map<string, string>();

export const isLeased = (journalId: string): boolean => leases.has(journalId);

export const entriesOf = ({ entries }: Store, journalId: string): unknown[] =>
  entries.where("journalId", journalId).flatMap((record) => record.entries);

export function refuseIfLeased(journalId: string): void {
  if (leases.has(journalId)) {
    throw new TangleError("IN_PROGRESS", `Run ${journalId} is going on in another process`, {
      nextStep: "Wait for it to end, or stop it there with Ctrl-C.",
    });
  }
}

export function takeLease({ store, signal }: Context, journalId: string): LeaseEvent["data"] {
  signal.throwIfAborted();
  refuseIfLeased(journalId);
  const lease = crypto.randomUUID();
  leases.set(journalId, lease);
  signal.addEventListener("abort", () => leases.delete(journalId));
  return { lease, entries: entriesOf(store, journalId) };
}

export function appendEntries({ store }: Context, journalId: string, lease: string, entries: unknown[]): void {
  if (leases.get(journalId) !== lease) throw new TangleError("CONFLICT", `This process no longer holds ${journalId}`);
  // Ids in order keep an insert to the last page of their index.
  if (entries.length > 0) store.entries.put({ id: Bun.randomUUIDv7(), journalId, entries });
}
