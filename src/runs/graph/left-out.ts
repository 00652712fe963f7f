// Work in a run's sandboxes that no checkpoint holds.
import { keptSandboxNotes } from "../../api/kept-sandbox.ts";
import type { Store } from "../../engine/store/store.ts";

/** What the sandbox's latest changes left out. */
export const leftOutOf = (store: Store, sandboxId: string): string[] =>
  store.changes.latest("sandboxId", sandboxId)?.changes.notes ?? [];

/** Of its lanes and workers, and those of the runs whose results a rewind may have carried over. */
export function leftOutOfFamily(store: Store, family: string): string[] {
  const runIds = store.graphRuns.where("family", family).map(({ id }) => id);
  return store.sandboxes
    .all()
    .filter(({ name }) => runIds.some((id) => name.startsWith(id)))
    .flatMap(({ id }) => keptSandboxNotes(id, leftOutOf(store, id)));
}
