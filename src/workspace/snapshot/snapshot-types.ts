import type { Stamps } from "../tree/stamp.ts";

/** One frozen state of a source. Plain data: the engine stores it as JSON. */
export interface Snapshot {
  /** The same source in the same state has the same id. */
  id: string;
  /**
   * Absolute folders that never change, lowest first. Each holds `workspace/` (and, from set-up, may hold `home/`).
   * Laid over each other they are the sandbox's files. No file is in two of them.
   */
  layers: string[];
  /** Installed dependencies, kept apart so that set-up's result or another platform can do without them. */
  dependencyLayer?: string;
  /** Workspace paths that stay out of every diff: dependencies, and those of `included`. */
  excluded: string[];
  /** What `--include` brought, and the places of withheld credentials, where an agent may put its own. */
  included?: Stamps;
  /** The secrets that stayed on the user's machine. */
  withheld?: string[];
  /** A bare repository, written only by the engine, that has the snapshot's objects and receives results. */
  store: string;
  base: string;
  origin?: { commit: string; prefix: string };
  sourcePath?: string;
  /** In place of `sourcePath`, for an upload. */
  folderId?: string;
}
