import type { Stamps } from "../tree/stamp.ts";

/** One frozen state of a source. Plain data: the engine stores it as JSON. */
export interface Snapshot {
  /** The same source in the same state has the same id. */
  id: string;
  /** Absolute folders, lowest first. Laid over each other they are the sandbox's files. */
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
  /** The commit of exactly these files. */
  base: string;
  /** The workspace's HEAD, if that is not the base. */
  start?: string;
  /** The source had work that its HEAD lacks. */
  uncommitted?: boolean;
  /** What git was in the middle of, such as a merge. */
  unfinished?: string;
  /** The tips of its other branches. */
  given?: string[];
  /** The outermost paths of the base that a sparse checkout keeps off the disk. */
  absent?: string[];
  /** The package that the user named, where the workspace is the whole repository around it. */
  workdir?: string;
  /** What could not be fetched, for a clone. */
  warnings?: string[];
  /** Submodules that are not checked out, and linked dependencies that lie outside the project. */
  lacking?: Record<"submodules" | "dependencies", string[]>;
  origin?: { commit: string; prefix: string };
  sourcePath?: string;
  /** In place of `sourcePath`, for an upload. */
  folderId?: string;
}

/** The paths that `--include` really brought. */
export function includedPaths({ included = {}, withheld }: Snapshot): string[] {
  const stayed = new Set(withheld);
  return Object.keys(included).filter((path) => !stayed.has(path));
}

/** The folder that the user named. */
export const folderOf = ({ sourcePath, workdir }: Snapshot): string | undefined =>
  sourcePath && workdir ? `${sourcePath}/${workdir}` : sourcePath;
