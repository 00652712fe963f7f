// A guest's answers to `capture` and `checkpoints`. The guest imports only the types, so it never loads the schemas.
import * as v from "valibot";
import { MAX_LEFT_OUT } from "./protocol.ts";

const Name = v.pipe(v.string(), v.maxLength(4096));
const Names = v.pipe(v.array(Name), v.maxLength(MAX_LEFT_OUT));

/** Commits that are not checked out, by what leads to the last of them. */
const StrayCommits = v.object({
  kind: v.picklist(["branch", "worktree", "tag", "ref", "detached"]),
  name: Name,
  id: v.pipe(v.string(), v.regex(/^[\da-f]+$/)),
  /** They share history with what is checked out, and so can be merged. */
  related: v.boolean(),
});
export type StrayCommits = v.InferOutput<typeof StrayCommits>;

/** Work that is in the agent's repository and not in its capture. */
const LeftOut = v.object({
  unfinished: v.optional(v.picklist(["rebase", "am", "merge", "cherry-pick", "revert"])),
  commits: v.pipe(v.array(StrayCommits), v.maxLength(MAX_LEFT_OUT)),
  stashes: v.number(),
  /** Files whose staged content is in no commit and no file. */
  staged: Names,
  /** New files and folders that an ignore rule hides, and no tool made. */
  ignored: Names,
  /** Nested repositories, submodules and parts of worktrees whose work can only be copied out. */
  folders: Names,
  /** Those of the watched paths that changed, and notes or scripts that were put in `.git`. */
  edited: Names,
  /** The largest changed files of a sandbox that passed its disk limit. */
  overflow: Names,
});
export type LeftOut = v.InferOutput<typeof LeftOut>;

/** With `needsBase`, send the base's pack with `receive-pack` and capture again. */
export const Captured = v.union([
  v.object({ needsBase: v.literal(true) }),
  v.object({ result: v.string(), head: v.string(), untracked: v.array(Name), leftOut: LeftOut }),
]);

/** It has no commit where none could be taken. */
export const Checkpoint = v.object({
  commit: v.optional(v.pipe(v.string(), v.regex(/^[\da-f]{40,64}$/))),
  /** The paths that differ from the one before. */
  changed: v.optional(v.object({ count: v.number(), names: Names })),
  /** Something changed after it was asked for. */
  isLate: v.optional(v.boolean()),
});
export type Checkpoint = v.InferOutput<typeof Checkpoint>;
