// Work in a run's sandboxes that no checkpoint holds.
import { keptSandboxNotes } from "../../api/kept-sandbox.ts";
import type { Store } from "../../engine/store/store.ts";

/** What the sandbox's latest changes left out. */
export const leftOutOf = ({ changes }: Store, sandboxId: string): string[] =>
  changes.latest("sandboxId", sandboxId)?.changes.notes ?? [];

export const leftOutOfRuns = (store: Store, runs: { id: string }[]): string[] =>
  runs
    .flatMap(({ id }) => store.sandboxes.where("runId", id))
    .flatMap(({ id }) => keptSandboxNotes(id, leftOutOf(store, id)));
