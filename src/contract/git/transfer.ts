// What the engine and the guest say to each other about a workspace.
import type { Stamps } from "../tree/stamp.ts";

export interface CaptureRequest {
  workspace: string;
  /** A folder outside the workspace, the same from one call to the next. */
  scratch: string;
  base: string;
  excluded: readonly string[];
  /** Excluded paths whose edits the user should hear of. */
  watched?: Stamps;
  signal?: AbortSignal;
}

export interface Capture {
  /** `head`, plus one commit if anything was left uncommitted. */
  result: string;
  /** The agent's last commit, or the base if it has none that descends from it. */
  head: string;
  /** What `result` has and the base has not. */
  pack: AsyncIterable<Uint8Array>;
}

export const MAX_LEFT_OUT = 100;

/** Work that is in the workspace and not in its capture. */
export interface LeftOut {
  branches: string[];
  stashes: number;
  /** Those of the watched paths that changed. */
  edited: string[];
}

/** With `needsBase`, send the base's pack to `receivePack` and capture again. */
export type CaptureResponse = (Capture & { leftOut: LeftOut }) | { needsBase: true };

export interface ReceivePackRequest {
  scratch: string;
  pack: AsyncIterable<Uint8Array>;
  signal?: AbortSignal;
}

export interface RestoreRequest {
  workspace: string;
  commit: string;
  /** An ancestor of `commit` to leave checked out, with the rest uncommitted. */
  head?: string;
  remove?: readonly string[];
  pack: AsyncIterable<Uint8Array>;
  signal?: AbortSignal;
}

export interface InstalledRequest {
  workspace: string;
  home: string;
  /** What `--include` brought. */
  included?: Stamps;
  signal?: AbortSignal;
}

export interface Installed {
  /** The outermost workspace paths that are not tracked, nor included and unchanged. */
  paths: string[];
  /** Those of them that would be in a diff if an agent had made them. */
  unignored: Stamps;
  /** Tracked files that set-up changed, which the layer cannot hold. */
  edited: string[];
  /** Holds `workspace/` and `home/`. */
  tar: AsyncIterable<Uint8Array>;
}
