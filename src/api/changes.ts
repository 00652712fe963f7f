import * as v from "valibot";
import { About } from "./about.ts";
import type { Routes } from "./route.ts";
import { MaybeText, QuerySwitch, Strings, Success } from "./schemas.ts";

const ChangedFile = v.object({
  path: v.string(),
  /** Set for a rename. */
  oldPath: MaybeText,
  status: v.picklist(["added", "modified", "deleted", "renamed"]),
  /** Lines; null for a binary file. */
  additions: v.nullable(v.number()),
  deletions: v.nullable(v.number()),
});
export type ChangedFile = v.InferOutput<typeof ChangedFile>;

/** A workspace's state at one moment, against the snapshot it began from. It never changes once made. */
export const Changes = v.object({
  id: v.string(),
  /** The commit that the sandbox began with: the source's HEAD, plus its uncommitted work if there was any. */
  base: v.string(),
  /** The agent's last commit, plus one more for whatever it left uncommitted. Descends from `base`. */
  result: v.string(),
  /** The same for all results that build on each other: those of one sandbox, or of one graph's run. */
  workId: MaybeText,
  /** An earlier result of the same work that has been applied already. */
  applied: MaybeText,
  /** The run whose applied work these build on, and which the user has undone since. */
  undoneRunId: MaybeText,
  /** An agent was in the middle of a turn, so files may be half written. */
  midTurn: v.optional(v.boolean()),
  /** Where the source was, for a source in a git repository with a commit. `prefix` is "" or ends in "/". */
  origin: v.optional(v.object({ commit: v.string(), prefix: v.string() })),
  /** The paths that `--include` brought and no commit holds, so that a branch can be checked for their credentials. */
  included: v.optional(Strings),
  /** The folder that the snapshot was taken from. */
  sourcePath: MaybeText,
  /** The package that the user named, within that folder. */
  workdir: MaybeText,
  /** Files whose uncommitted changes in the source the work takes back. */
  discarded: v.optional(Strings),
  /** Checked-out submodules that the work moves or removes. */
  removedSubmodules: v.optional(Strings),
  /** Files that the agent took out of git and left on the disk. They count as deleted, but applying leaves them. */
  untracked: v.optional(Strings),
  /** For an uploaded source: which folder it was, to the client that sent it. */
  folderId: MaybeText,
  /** How many commits the agent made. */
  commits: v.number(),
  files: v.array(ChangedFile),
  additions: v.number(),
  deletions: v.number(),
  /** Work in the sandbox that is not in `result`, such as another branch, and how to get it. */
  notes: v.optional(Strings),
});
export type Changes = v.InferOutput<typeof Changes>;

export const CHANGES_ROUTES = {
  "POST /v1/sandboxes/{id}/changes": { summary: "Save what has changed in a sandbox", reply: Changes },
  "GET /v1/changes/{id}": {
    summary: "Get saved changes; for=apply also looks for a terminal at work",
    query: { for: MaybeText },
    reply: Changes,
  },
  "GET /v1/changes/{id}/about": { summary: "Get the turns that led to changes", reply: About },
  "POST /v1/changes/{id}/part": {
    summary: "Save some files of changes as changes of their own, on top of an earlier result or the source",
    body: v.object({ paths: Strings, onto: MaybeText }),
    reply: Changes,
  },
  "GET /v1/changes/{id}/patch": {
    summary: "Get changes as a patch, against the source or against other changes",
    query: { from: MaybeText },
    reply: "text/x-diff",
  },
  "GET /v1/changes/{id}/pack": {
    summary: "Get changes as git objects",
    query: { applied: MaybeText },
    reply: "application/x-git-packed-objects",
  },
  "POST /v1/changes/{id}/applied": {
    summary: "Record that changes were applied, to files or as a branch",
    query: { branch: QuerySwitch, name: MaybeText, commit: MaybeText },
    reply: Success,
  },
  "DELETE /v1/changes/{id}/applied": {
    summary: "Record that an apply was undone",
    query: { earlier: MaybeText },
    reply: Success,
  },
} satisfies Routes;
