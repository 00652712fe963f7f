// The stored shapes that say what a new sandbox holds.
import type { Backend, Sandbox } from "../../api/sandbox.ts";
import type { Storage } from "../../api/storage.ts";
import type { RuntimeId } from "../../base/names.ts";
import type { Prepared, Requirements } from "../../drivers/driver.ts";
import { withWholeLayer } from "../../workspace/snapshot/layers.ts";
import type { Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import type { Stamps } from "../../workspace/tree/stamp.ts";

/** Installed dependencies: the host's, or what set-up made. */
export interface Dependencies {
  layer?: string;
  /** Workspace paths that set-up made, which stay out of the diff. */
  excluded: string[];
  /** Those of them that git does not ignore. */
  unignored?: Stamps;
  /** What the user's set-up command built besides dependencies, and a key for the source that it built from. */
  built?: { paths: string[]; from: string };
  /** Tracked files that set-up changed. Those changes are not kept. */
  edited?: string[];
  /** Hosts that set-up was refused, although it succeeded. */
  refusedHosts?: string[];
}

/** A stored secret that a sandbox has as a variable. With `hosts`, here or on the secret, it has only a placeholder. */
export interface GrantedSecret {
  variable: string;
  key: string;
  hosts?: string[];
  /** The only place of a request in which the placeholder is swapped. */
  presentation?: { type: string; name?: string };
}

/** A bucket, without the secret half of its key. */
export type StoredStorage = Omit<Storage, "credentials"> & { accessKeyId: string };

/** Everything that decides what a new sandbox holds and where it runs. */
export interface SandboxTemplate extends Requirements, Pick<Prepared, "machine"> {
  runtime: RuntimeId;
  env: Record<string, string>;
  secrets?: GrantedSecret[];
  snapshot: Snapshot;
  dependencies: Dependencies;
  /** The user's own set-up command. */
  setup?: string;
  services?: string[];
  /** What is missing from the workspace or its image. */
  warnings?: string[];
}

export type Layered = Pick<SandboxTemplate, "snapshot" | "dependencies">;

/** The read-only folders that its files start from, lowest first. */
export const layersOf = ({ snapshot, dependencies }: Layered): string[] => [
  ...snapshot.layers,
  ...withWholeLayer(dependencies.layer),
];

/** A template whose dependencies may have yet to be installed. */
export type TemplatePlan = Omit<SandboxTemplate, "dependencies"> & { dependencies?: Dependencies };

/** What a request says of one sandbox, beyond its template. */
export interface SandboxFields {
  metadata?: Record<string, unknown>;
  backend?: Backend;
  secretNames?: string[];
  source?: Sandbox["source"];
  lifetimeSeconds?: number;
  idleTimeoutSeconds?: number;
}
