import type { Copy, HarborTask } from "../api/batch/harbor.ts";
import type { EgressPolicy } from "../api/egress-policy.ts";
import type { NetworkRule, Resources } from "../api/sandbox.ts";
import { TangleError } from "../base/errors.ts";
import type { CallerEnv } from "../base/local-engine.ts";
import type { RuntimeId } from "../base/names.ts";
import type { Transport } from "../channel/channel.ts";
import type { Furnish, GuestRequest, Layout } from "../channel/protocol.ts";
import type { Footprint } from "../limits/footprint.ts";
import type { Snapshot } from "../workspace/snapshot/snapshot-types.ts";

/** Where an isolated sandbox has its files. */
export const LAYOUT: Layout = { workspace: "/workspace", home: "/home/agent" };
export const PARTS = ["workspace", "home"] as const;
/** The guest answers look-ups. */
export const RESOLV_CONF = "nameserver 127.0.0.1\n";
export const LOW_PORTS_SYSCTL = "net.ipv4.ip_unprivileged_port_start";

export interface Progress {
  step(message: string): void | Promise<void>;
  output(text: string): void | Promise<void>;
}
export const SILENT: Progress = { step() {}, output() {} };

export interface Preparation {
  home: string;
  caller: CallerEnv;
  progress: Progress;
  signal: AbortSignal;
}

export interface Prepared {
  /** The driver's own JSON, stored with the sandbox and given back in its spec. */
  machine?: unknown;
  /** The sandbox has this machine's system, architecture and libc. */
  hostPlatform: boolean;
  warnings?: string[];
}

export interface TaskRequirements extends HarborTask {
  hasAgents: boolean;
  /** The user has limited the network, and a build does not cross the gateway. */
  buildsOffline: boolean;
}

/** A task's sandbox has no workspace under git. It keeps all its files from one start to the next. */
export interface TaskPlace {
  workdir: string;
  /** It begins with files in /tests. */
  hasOwnTests: boolean;
}

export const taskPlaceOf = <Place extends TaskPlace>({ machine }: { machine?: unknown }): Place | undefined =>
  (machine as { task?: Place } | undefined)?.task;

export interface PreparedTask {
  machine: { task?: TaskPlace };
  env: Record<string, string>;
  /** These and `copies` are still to be made, in the sandbox. */
  folders: string[];
  copies: Copy[];
  warnings: string[];
}

/** What an image is chosen for. */
export interface Project {
  snapshot: Snapshot;
  /** It is on a server, whose operator chooses the images. */
  isShared: boolean;
}

/** What a sandbox may reach. The engine's gateway enforces it. */
export interface EgressRule extends NetworkRule {
  /** The policy that the mode and the hosts were made from. */
  policy?: EgressPolicy;
  /** Only for set-up, which reaches these, the user's own registries, and the public ones. */
  registries?: string[];
  /** The public internet is reachable as well as the listed hosts. */
  alsoPublic?: boolean;
  /** On a server, a listed host may be private only if its operator named it here too. */
  privateHosts?: string[];
}

/** What the user asked of the sandbox's machine. */
export interface Requirements {
  environment?: string;
  resources: Resources;
  network: EgressRule;
}

export interface SandboxSpec extends Requirements {
  id: string;
  /** The Tangle home, which no sandbox may see. */
  home: string;
  /** A folder on the engine's machine for this sandbox alone. The engine makes and removes it. */
  dir: string;
  /** The files to begin with, as in `Snapshot.layers`. A later start finds them as they were left. */
  layers: string[];
  sourcePath?: string;
  /** The folder of the workspace that commands start in. */
  workdir?: string;
  /** A Python environment that set-up made in the workspace, which nobody has activated. */
  pythonEnvironment?: string;
  machine?: unknown;
  /** The disk limit of its last start. The default, half the free space, must not shrink as the sandbox fills it. */
  leastDiskGB?: number;
  /** Aborts a start that is still waiting for a machine. */
  signal?: AbortSignal;
  /** Called again and again while there is no room for it. */
  makeRoom?(): void;
}

/** Sends the guest a stream of bytes, and waits until it has dealt with them. */
export type Feed = (request: GuestRequest, bytes: AsyncIterable<Uint8Array>) => Promise<void>;

export interface StartedGuest {
  transport: Transport;
  layout: Layout;
  /** The environment of every command, PATH included. */
  env: Record<string, string>;
  /** What its home folder needs for this machine's tools to work, by path. */
  home?: Pick<Furnish, "files" | "links">;
  warnings: string[];
  /** Present while the sandbox has no files yet: the engine sends the layers over the channel, then calls this. */
  onFilled?(feed: Feed): Promise<void>;
  /** Present if the engine can see its processes and files, once the guest has answered. Otherwise the guest watches. */
  footprint?(): Footprint;
  /** Asked once a guest has ended: whether the kernel killed it for lack of memory. Not every runtime says so itself. */
  ranOutOfMemory?(wasNearLimit: boolean): Promise<boolean>;
  /** Ends everything in the sandbox, keeping its files. Safe to call twice, and after the guest has died. */
  stop(): Promise<void>;
  /** Why the guest did not answer, once it has been stopped. */
  diagnose(): Promise<string>;
}

/** Starts the guest in isolation and returns one duplex channel to it. */
export interface Driver {
  id: RuntimeId;
  /** The sandbox has no network of its own, so its traffic has to cross the gateway. */
  isolatesNetwork: boolean;
  /** The sandbox runs this machine's own agents and toolchains, not an image's. */
  usesHostTools: boolean;
  /** Says what works, or throws RUNTIME_UNAVAILABLE with the fix. */
  check(caller: CallerEnv, home: string): Promise<string>;
  /** Throws UNSUPPORTED, naming the flag, for a requirement that it cannot meet. */
  accept(requirements: Requirements): void;
  /** False while the first sandbox would have to build an image. */
  hasDefaultImage?(caller: CallerEnv): Promise<boolean>;
  /** The slow work that sandboxes with these requirements share, such as getting an image. */
  prepare?(requirements: Requirements, preparation: Preparation, project: Project): Promise<Prepared>;
  /** In place of `prepare`, for a task that describes its own machine. */
  prepareTask?(task: TaskRequirements, preparation: Preparation): Promise<PreparedTask>;
  start(spec: SandboxSpec, caller: CallerEnv, guestId: string): Promise<StartedGuest>;
  /** How many executions a batch runs at once, where this machine's size has no bearing on it. */
  concurrency?(home: string): Promise<number>;
  /** Brings a stopped sandbox's files back from a machine that will not last, and lets that go. */
  fetchFiles?(spec: SandboxSpec, caller: CallerEnv): Promise<void>;
  /** Whether the sandbox with this `spec.dir` still has files on such a machine. */
  hasUnfetchedFiles?(dir: string): boolean;
  /** Lets a sandbox whose newest files were reported lost start again from older ones. */
  acceptLoss?(spec: SandboxSpec): Promise<void>;
  /** Frees what a killed engine may have left of these stopped sandboxes, keeping their files. */
  tidy?(ids: string[]): Promise<unknown>;
  /** Frees whatever it holds outside `spec.dir`. The sandbox is stopped. */
  remove?(spec: SandboxSpec, caller: CallerEnv): Promise<void>;
}

/** Refuses, by name, whichever of these flags has a value. */
export function refuseFlags(runtime: RuntimeId, cause: string, flags: Record<string, unknown>): void {
  const given = Object.keys(flags).filter((flag) => flags[flag]);
  if (given.length === 0) return;
  throw new TangleError("UNSUPPORTED", `The ${runtime} runtime cannot honour ${given.join(", ")}`, {
    cause,
    nextStep: "Leave it out, or choose another --runtime.",
  });
}
