import * as v from "valibot";
import type { Routes } from "./route.ts";
import { MaybeText, PROGRESS_EVENTS, Strings } from "./schemas.ts";

const PruneRequest = v.object({
  /** Only what has not been used for this long. */
  olderThanMs: v.pipe(v.number(), v.minValue(0)),
  dryRun: v.optional(v.boolean()),
  /** Also remove unapplied and unfinished work: all of it, or the items with these ids. */
  force: v.optional(v.union([v.boolean(), v.array(v.string())])),
});
export type PruneRequest = v.InferOutput<typeof PruneRequest>;

const PruneItem = v.object({
  /** `sandbox`, what a kind of run is pruned as, `snapshots`, `setups` or `folder`. */
  kind: v.string(),
  id: v.string(),
  name: MaybeText,
  /** The sandboxes that go with it. */
  sandboxIds: Strings,
  /** The disk space that removing it gives back. */
  bytes: v.number(),
});
export type PruneItem = v.InferOutput<typeof PruneItem>;

const Keeping = v.object({
  /** Only `unapplied` gives way to `force`. It covers work that can go on, and work that could not be read. */
  because: v.picklist(["in-use", "recent", "unapplied", "failed", "unrecorded"]),
  reason: v.string(),
});
export type Keeping = v.InferOutput<typeof Keeping>;

const PruneReport = v.object({
  dryRun: v.boolean(),
  removed: v.array(PruneItem),
  kept: v.array(v.object({ ...PruneItem.entries, ...Keeping.entries })),
  freedBytes: v.number(),
});
export type PruneReport = v.InferOutput<typeof PruneReport>;

export const PRUNE_ROUTES = {
  "POST /v1/prune": {
    summary: "Remove the caller's old sandboxes, runs and snapshots",
    body: PruneRequest,
    events: { ...PROGRESS_EVENTS, pruned: PruneReport },
  },
} satisfies Routes;
