// What the engine and the guest say to each other about a workspace.

export interface CaptureRequest {
  workspace: string;
  /** A folder outside the workspace, the same from one call to the next. */
  scratch: string;
  base: string;
  excluded: readonly string[];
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

/** With `needsBase`, send the base's pack to `receivePack` and capture again. */
export type CaptureResponse = Capture | { needsBase: true };

export interface ReceivePackRequest {
  scratch: string;
  pack: AsyncIterable<Uint8Array>;
  signal?: AbortSignal;
}

export interface RestoreRequest {
  workspace: string;
  commit: string;
  pack: AsyncIterable<Uint8Array>;
  signal?: AbortSignal;
}

export interface InstalledRequest {
  workspace: string;
  home: string;
  signal?: AbortSignal;
}

export interface Installed {
  /** The outermost workspace paths that are not tracked. */
  paths: string[];
  /** Holds `workspace/` and `home/`. */
  tar: AsyncIterable<Uint8Array>;
}
