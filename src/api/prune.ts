// POST /v1/prune.
import * as v from "valibot";
import type { WireError } from "../base/errors.ts";
import type { ProgressEvent } from "./sandbox.ts";

export const PruneRequest = v.object({
  /** Only what has not been used for this long. */
  olderThanMs: v.pipe(v.number(), v.minValue(0)),
  dryRun: v.optional(v.boolean()),
  /** Also remove unapplied and unfinished work: all of it, or the items with these ids. */
  force: v.optional(v.union([v.boolean(), v.array(v.string())])),
});
export type PruneRequest = v.InferOutput<typeof PruneRequest>;

export interface PruneItem {
  kind: "sandbox" | "batch" | "graph-run" | "supervised-run" | "measurement" | "snapshots" | "setups" | "folder";
  id: string;
  name?: string;
  /** The sandboxes that go with it. */
  sandboxIds: string[];
  /** The disk space that removing it gives back. */
  bytes: number;
}

export interface Keeping {
  /** Only `unapplied` gives way to `force`. It covers work that can go on, and work that could not be read. */
  because: "in-use" | "recent" | "unapplied" | "failed" | "unrecorded";
  reason: string;
}

export interface PruneReport {
  dryRun: boolean;
  removed: PruneItem[];
  kept: (PruneItem & Keeping)[];
  freedBytes: number;
}

export type PruneEvent =
  ProgressEvent | { event: "pruned"; data: PruneReport } | { event: "error"; data: { error: WireError } };
