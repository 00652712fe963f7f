// Append-only journals of runs that a client drives. Only the holder of a journal's lease may add to it.
import { EventEmitter, once } from "node:events";
import type { LeaseEvent } from "../../api/supervisor-api.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context } from "../engine.ts";
import type { Store } from "../store/store.ts";

const RELEASE_GRACE_MS = 200;

/** The entries that were added together. */
export interface EntryRecord {
  id: string;
  journalId: string;
  entries: unknown[];
}

/** In memory, since a lease lasts only as long as its connection. A server's users each have their own. */
interface Holdings {
  leases: Map<string, string>;
  news: EventEmitter;
}
const holdings = new WeakMap<Store, Holdings>();

function holdingsOf(store: Store): Holdings {
  if (!holdings.has(store)) holdings.set(store, { leases: new Map(), news: new EventEmitter().setMaxListeners(0) });
  return holdings.get(store) as Holdings;
}

export const isLeased = (store: Store, journalId: string): boolean => holdingsOf(store).leases.has(journalId);

export const entriesOf = ({ entries }: Store, journalId: string): unknown[] =>
  entries.where("journalId", journalId).flatMap((record) => record.entries);

/** Read from the newest record's id, a UUID that starts with the time. */
export function lastWrittenAt({ entries }: Store, journalId: string): number {
  const id = entries.latest("journalId", journalId)?.id ?? "0";
  return Number.parseInt(id.replace("-", "").slice(0, 12), 16);
}

/** Wakes those who follow the journal. With no entries, it says that whoever ran it may have gone. */
export const announce = (store: Store, journalId: string, entries: unknown[] = []): void =>
  void holdingsOf(store).news.emit(`journal ${journalId}`, entries);

export const newsOf = ({ store, signal }: Context, journalId: string): AsyncIterableIterator<unknown[][]> =>
  EventEmitter.on(holdingsOf(store).news, `journal ${journalId}`, { signal });

/** Runs `act` while nobody holds the lease. A holder's next request can arrive before its closed connection is seen. */
export async function whenReleased<T>(store: Store, journalId: string, act: () => T): Promise<T> {
  const signal = AbortSignal.timeout(RELEASE_GRACE_MS);
  while (isLeased(store, journalId) && !signal.aborted)
    await once(holdingsOf(store).news, `journal ${journalId}`, { signal }).catch(() => {});
  if (!isLeased(store, journalId)) return act();
  throw new TangleError("IN_PROGRESS", `Run ${journalId} is going on in another process`, {
    nextStep: "Wait for it to end, or stop it there with Ctrl-C.",
  });
}

export const takeLease = (context: Context, journalId: string): Promise<LeaseEvent["data"]> =>
  whenReleased(context.store, journalId, () => hold(context, journalId));

function hold({ store, signal }: Context, journalId: string): LeaseEvent["data"] {
  signal.throwIfAborted();
  const { leases } = holdingsOf(store);
  const lease = crypto.randomUUID();
  leases.set(journalId, lease);
  signal.addEventListener("abort", () => {
    leases.delete(journalId);
    announce(store, journalId);
  });
  return { lease, entries: entriesOf(store, journalId) };
}

export function appendEntries({ store }: Context, journalId: string, lease: string, entries: unknown[]): void {
  if (holdingsOf(store).leases.get(journalId) !== lease)
    throw new TangleError("CONFLICT", `This process no longer holds ${journalId}`);
  // Ids in order keep an insert to the last page of their index.
  if (entries.length > 0) store.entries.put({ id: Bun.randomUUIDv7(), journalId, entries });
  announce(store, journalId, entries);
}
