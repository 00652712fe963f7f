// What the engine and a guest ask of each other. Each request opens one stream on their channel.
import type { NetworkRequest } from "./network.ts";

/** Where things are, as seen inside the sandbox. */
export interface Layout {
  workspace: string;
  home: string;
  /** Where the workspace is an overlay, its upper folder. */
  upper?: string;
  /** The folder that commands start in. Unset: the workspace. */
  cwd?: string;
}

export type Part = "workspace" | "home";

/** In the home folder. Its mtime is when a plain copy of the workspace was finished. */
export const FILLED_MARK = ".tangle/copied";

/** What a workspace began as. */
export interface WorkspaceBase {
  /** The commit of its files. */
  base: string;
  /** Its HEAD, if that is another commit. */
  start?: string;
  excluded: string[];
  /** The outermost paths of the base that a sparse checkout keeps off the disk. */
  absent?: string[];
}

export interface TerminalSize {
  cols: number;
  rows: number;
}

export interface HelloReply {
  modelPort: number;
  proxyPort?: number;
  /** bash, which is what people write commands for, or sh where there is none. */
  shell: string;
}

/** Data in is stdin; out come data, stderr and one `Exit`. Closing the stream early ends the process tree. */
export interface Spawn {
  op: "spawn";
  jobId: string;
  argv: string[];
  cwd: string;
  env: Record<string, string>;
  /** Written first, by absolute path. */
  files?: Record<string, string>;
  stdin: boolean;
  /** Give it real pipes, which `/dev/stdout` can reopen, and let its background processes outlive it. */
  shell: boolean;
  /** Run it on a pseudo-terminal of this size. A message on the stream is then a new size. */
  terminal?: TerminalSize;
  /** Send a `Started` before anything else. */
  announce?: boolean;
  /** Report an exit code of 0 as soon as it listens on a socket, and leave it running. */
  service?: boolean;
  /** Text that the program adds to these files as it starts. It is taken out when the program prints, and ends. */
  housekeeping?: Record<string, string>;
}

/** In the home folder: the certificates that were added, those with the system's, and the same for Java. */
export const TRUST_FILES = {
  extra: ".tangle/trust/extra.pem",
  bundle: ".tangle/trust/bundle.pem",
  java: ".tangle/trust/bundle.jks",
};

/** Gives a sandbox the user's settings. Answers with warnings. */
export interface Furnish {
  op: "furnish";
  /** These and `links` are by path in the home folder. */
  files: Record<string, string>;
  links: Record<string, string>;
  /** By loopback port: the `host:port` outside that it leads to. */
  forwards: Record<string, string>;
  certificates: string[];
  forJava: boolean;
  pnpm?: { root: string; store: string };
}

export interface PlacedFile {
  path: string;
  content: string;
  executable?: boolean;
}

/** Writes a profile's files. Answers with the workspace paths that it wrote. */
export interface PlaceProfile {
  op: "place-profile";
  /** Removed first. These and `files` are absolute. */
  clear: string[];
  files?: PlacedFile[];
  /** Where to put a program that runs the hook runner on this policy. */
  hookRunner?: { path: string; policy: string };
  /** In the workspace. `ours` were put there by a profile, so they may be replaced; `stale` are removed. */
  shared?: { files: PlacedFile[]; ours: string[]; stale: string[] };
}

export interface Started {
  pid: number;
}

/** Answers whether any process was there to get it. With `tree`, that is all that the job has started. */
export interface SignalJob {
  op: "signal";
  jobId: string;
  signal: string;
  tree: boolean;
}

/**
 * Answers once it is ready, then takes the bytes and an `UploadEnd`, and answers with the path, size and hash. Without
 * that message nothing is kept.
 */
export interface Upload {
  op: "upload";
  path: string;
  name?: string;
  mode?: number;
  archive?: boolean;
}

export interface UploadEnd {
  totalBytes?: number;
  sha256?: string;
}

/** Answers once the path is open, and then with the file's bytes or the folder's tar. */
export interface Download {
  op: "download";
  path: string;
  archive: boolean;
}

export interface Exit {
  exitCode: number;
}

/**
 * Keeps a file at `path` until the stream ends. `LoginFile`s go in to replace it, and come out once it is in place and
 * whenever it changes.
 */
export interface SyncLoginFile {
  op: "login-file";
  path: string;
  content: string;
}

export interface LoginFile {
  /** How many times the engine has replaced it. */
  version: number;
  content: string;
}

/** Answers with a `ModelReply` and the response's body. */
export interface Fetch {
  op: "fetch";
  url: string;
  method: string;
  headers: Record<string, string>;
  body?: string;
  proxy?: string;
}

/**
 * Answers with the `Limits` in force, with `{isNearLimit}` as its memory changes, and with a `Breach` if there is one.
 * No job reports its exit after that.
 */
export interface WatchLimits {
  op: "watch";
  memoryMB?: number;
  diskGB?: number;
  /** The default disk limit is no lower than this. */
  leastDiskGB?: number;
}

/** Answers with a `Captured` and a pack. */
interface CaptureWorkspace extends WorkspaceBase {
  op: "capture";
  /** The tips of the source's other branches. */
  given?: string[];
  /** An earlier result, whose objects need not be sent again. */
  known?: string;
  /** The stamps of the excluded paths whose edits the user should hear of. */
  watched?: Record<string, string>;
  /** What the sandbox's files took when it passed its disk limit. Changes on that scale stay behind. */
  overflowBytes?: number;
}

/** The length at which each list of left-out work ends. */
export const MAX_LEFT_OUT = 100;

export type GuestRequest =
  /** `guestId` marks this guest's processes. With `egress`, it listens for proxy connections too. */
  | { op: "hello"; layout: Layout; guestId: string; egress: boolean }
  | NetworkRequest
  | WatchLimits
  | Furnish
  | Spawn
  | SignalJob
  | Upload
  | Download
  | Fetch
  | SyncLoginFile
  | PlaceProfile
  | CaptureWorkspace
  /** Answers once the job's process tree is gone. See also `EVERY_PROCESS`. */
  | { op: "kill"; jobId: string; unlessServing?: boolean }
  /** Answers with those of `names` that are programs on `path`. */
  | { op: "which"; names: string[]; path: string }
  /** Takes that action's request as JSON, and answers with its reply. */
  | { op: "files"; action: "read" | "write" | "edit" | "list" | "search" | "stat" | "exists" | "remove" | "mkdir" }
  /** Answers with `Reporters`, takes the stdout of a check that runs with them, and then answers with its tests as JSON. */
  | { op: "watch-tests"; env: Record<string, string> }
  /** Takes a cell's source, and answers with a script for the node kernel. */
  | { op: "transpile"; loader: "js" | "ts" }
  /** Takes a tar, and unpacks all of it or `only` those paths. */
  | { op: "unpack"; into: Part; only?: string[] }
  /** Writes `FILLED_MARK`. */
  | { op: "mark-filled" }
  /** Notes the part's files in `baseline`, then takes what `pack-changed` gave, or nothing. */
  | { op: "unpack-changed"; part: Part; baseline: string }
  /** Answers with how the part differs from `baseline`. */
  | { op: "pack-changed"; part: Part; baseline: string }
  /** Answers whether there are linked worktrees, and ends once the files of those that a stop may lose are saved. */
  | { op: "save-worktrees"; excluded: string[] }
  /** Takes the pack that `needsBase` asked for. */
  | { op: "receive-pack" }
  /** Takes a pack and checks `commit` out, first removing some ignored paths. What it adds to `head` is left uncommitted. */
  | ({ op: "restore"; commit: string; remove?: string[]; head?: string } & WorkspaceBase)
  /** Answers each message with a `Checkpoint`. */
  | ({ op: "checkpoints" } & WorkspaceBase)
  /** Answers with a pack of those that it still has. */
  | { op: "pack-checkpoints"; base: string; commits: string[] }
  /** Answers with a `Listing`, as JSON. */
  | { op: "list-part"; part: Part }
  /** Each takes a list of paths as JSON. The first answers with a tar of just those. */
  | { op: "pack-paths"; part: Part }
  | { op: "remove-paths"; part: Part }
  /** Answers with a tar of this path in the home folder. */
  | { op: "pack-home"; path: string }
  /** Answers `{paths, unignored, edited}` and a tar of what set-up installed. */
  | ({ op: "pack-installed"; included?: Record<string, string> } & WorkspaceBase);

export type RequestOf<Op extends GuestRequest["op"]> = Omit<Extract<GuestRequest, { op: Op }>, "op">;

/** The request's body goes in; out come a `ModelReply` and the response's body. */
export interface ModelCall {
  op: "model";
  method: string;
  /** With its query. */
  path: string;
  headers: Record<string, string>;
}

export interface ModelReply {
  status: number;
  headers: Record<string, string>;
}

/** The raw bytes of one connection: to the sandbox's HTTP proxy, or to a port that is forwarded. */
export type Connection = { op: "proxy" } | { op: "forward"; host: string };

/** `resolve` answers with the ports at which that name may be reached. */
export type EngineRequest = ModelCall | Connection | { op: "resolve"; name: string };
