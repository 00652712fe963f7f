// A sandbox's workspace and home folder, saved; and sandboxes that start from them.
import * as v from "valibot";
import { Text } from "../base/validate.ts";
import type { Routes } from "./route.ts";
import { Env, wait } from "./sandbox.ts";
import { JsonObject, MaybeText, Strings, Success, wholeNumber } from "./schemas.ts";
import { Storage } from "./storage.ts";

export const MAX_BRANCHES = 16;

/** Fields after `tags` are ours. */
export const SavedSnapshot = v.object({
  snapshotId: v.string(),
  createdAt: v.string(),
  /** Of what it adds to the files that its sandbox began with. */
  sizeBytes: v.number(),
  tags: Strings,
  sandboxId: v.string(),
  /** Where its copy is, as `s3://bucket/folder`. */
  location: MaybeText,
});
export type SavedSnapshot = v.InferOutput<typeof SavedSnapshot>;

const Listed = v.object({ snapshots: v.array(SavedSnapshot) });

/** A snapshot outlives its sandbox, so these name it `sandboxId`, which need not exist. */
export const SNAPSHOT_ROUTES = {
  "POST /v1/sandboxes/{sandboxId}/snapshots": {
    summary: "Save a sandbox's workspace and home folder",
    query: { wait },
    body: v.object({ tags: v.optional(v.pipe(v.array(v.pipe(Text, v.maxLength(200))), v.maxLength(100)), []) }),
    status: 201,
    reply: SavedSnapshot,
  },
  "GET /v1/sandboxes/{sandboxId}/snapshots": { summary: "List a sandbox's snapshots", reply: Listed },
  "POST /v1/sandboxes/{sandboxId}/snapshots/{snapshotId}/restore": {
    summary: "Put a sandbox back to a snapshot, after saving it as it is",
    query: { wait },
    body: v.object({ paths: v.optional(v.pipe(v.array(Text), v.minLength(1))) }),
    reply: v.object({ sandboxId: v.string(), snapshotId: v.string(), status: v.string(), undoSnapshotId: v.string() }),
  },
  "DELETE /v1/sandboxes/{sandboxId}/snapshots/{snapshotId}": {
    summary: "Delete a snapshot, and its copy in a bucket",
    reply: v.object({
      ...Success.entries,
      sandboxId: v.string(),
      snapshotId: v.string(),
      outcome: v.picklist(["deleted", "already_absent"]),
    }),
  },
  "POST /v1/snapshots/list": {
    summary: "List all snapshots, or those in a bucket",
    body: v.object({ storage: v.optional(Storage) }),
    reply: Listed,
  },
  "POST /v1/sandboxes/{id}/branch": {
    summary: "Make sandboxes from one's present state",
    headers: { "idempotency-key": MaybeText },
    body: v.object({
      count: v.optional(wholeNumber(1, MAX_BRANCHES), 1),
      env: v.optional(Env),
      metadata: v.optional(JsonObject),
    }),
    status: 201,
    reply: v.object({
      children: v.array(v.object({ sandboxId: v.string() })),
      fork: v.object({
        requestedCount: v.number(),
        materializedCount: v.number(),
        complete: v.boolean(),
        error: MaybeText,
      }),
    }),
  },
} satisfies Routes;
