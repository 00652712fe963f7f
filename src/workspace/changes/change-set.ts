/** What the workspace needs to know of an agent's work. The API's `Changes` has these fields, and documents them. */
export interface ChangeSet {
  id: string;
  workId?: string;
  base: string;
  result: string;
  applied?: string;
  origin?: { commit: string; prefix: string };
  included?: string[];
}

export interface FileChange {
  path: string;
  oldPath?: string;
  status: "added" | "modified" | "deleted" | "renamed";
  additions: number | null;
  deletions: number | null;
}

/** A capture that has been checked and stored. */
export interface ReceivedChanges extends Omit<ChangeSet, "id" | "applied"> {
  sourcePath?: string;
  folderId?: string;
  commits: number;
  files: FileChange[];
  additions: number;
  deletions: number;
}
