export interface ChangedFile {
  path: string;
  /** Set for a rename. */
  oldPath?: string;
  status: "added" | "modified" | "deleted" | "renamed";
  /** Lines; null for a binary file. */
  additions: number | null;
  deletions: number | null;
}

/**
 * A workspace's state at one moment, against the snapshot it began from. It never changes once made.
 * POST /v1/sandboxes/{id}/changes makes one; GET /v1/changes/{id}/patch and /pack give its content;
 * POST /v1/changes/{id}/applied records that it was applied, and DELETE that this was undone.
 */
export interface Changes {
  id: string;
  /** The commit that the sandbox began with: the source's HEAD, plus its uncommitted work if there was any. */
  base: string;
  /** The agent's last commit, plus one more for whatever it left uncommitted. Descends from `base`. */
  result: string;
  /** The same for all results that build on each other: those of one sandbox, or of one graph's run. */
  workId?: string;
  /** An earlier result of the same work that has been applied already. */
  applied?: string;
  /** An agent was in the middle of a turn, so files may be half written. */
  midTurn?: boolean;
  /** Where the source was, for a source in a git repository with a commit. `prefix` is "" or ends in "/". */
  origin?: { commit: string; prefix: string };
  /** The paths that `--include` brought and no commit holds, so that a branch can be checked for their credentials. */
  included?: string[];
  /** The folder that the snapshot was taken from. */
  sourcePath?: string;
  /** For an uploaded source: which folder it was, to the client that sent it. */
  folderId?: string;
  /** How many commits the agent made. */
  commits: number;
  files: ChangedFile[];
  additions: number;
  deletions: number;
  /** Work in the sandbox that is not in `result`, such as another branch, and how to get it. */
  notes?: string[];
}
