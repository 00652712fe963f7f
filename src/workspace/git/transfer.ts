// What the engine and the guest say to each other about a workspace.
import type { Stamps } from "../tree/stamp.ts";

export interface SaveWorktreesRequest {
  workspace: string;
  /** A folder outside the workspace, the same from one call to the next. */
  scratch: string;
  excluded: readonly string[];
}

export interface CaptureRequest extends SaveWorktreesRequest {
  base: string;
  /** Excluded paths whose edits the user should hear of. */
  watched?: Stamps;
  /** What the sandbox's files took when it passed its disk limit. Changes on that scale stay behind. */
  overflowBytes?: number;
}

export interface Capture {
  /** `head`, plus one commit if anything was left uncommitted. */
  result: string;
  /** The agent's last commit, or the base if it has none that descends from it. */
  head: string;
  /** What `result` has and the base has not. */
  pack: AsyncIterable<Uint8Array>;
}

/** The length at which each list of left-out work ends. */
export const MAX_LEFT_OUT = 100;
export const GIT_OPERATIONS = ["rebase", "am", "merge", "cherry-pick", "revert"] as const;
export const STRAY_KINDS = ["branch", "worktree", "tag", "ref", "detached"] as const;

/** Commits that are not checked out, by what leads to the last of them. */
export interface StrayCommits {
  kind: (typeof STRAY_KINDS)[number];
  name: string;
  id: string;
  /** They share history with what is checked out, and so can be merged. */
  related: boolean;
}

/** Work that is in the agent's repository and not in its capture. */
export interface LeftOut {
  unfinished?: (typeof GIT_OPERATIONS)[number];
  commits: StrayCommits[];
  stashes: number;
  /** Files whose staged content is in no commit and no file. */
  staged: string[];
  /** New files and folders that an ignore rule hides, and no tool made. */
  ignored: string[];
  /** Nested repositories, submodules and parts of worktrees whose work can only be copied out. */
  folders: string[];
  /** Those of the watched paths that changed. */
  edited: string[];
  /** The largest changed files of a sandbox that passed its disk limit. */
  overflow: string[];
}

/** With `needsBase`, send the base's pack to `receivePack` and capture again. */
export type CaptureResponse = (Capture & { leftOut: LeftOut }) | { needsBase: true };
