import type { PruneItem } from "../../api/prune.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";

/** Something that is pruned whole, with the sandboxes that belong to it. */
export interface Holding extends Pick<PruneItem, "kind" | "id" | "name"> {
  sandboxes: SandboxRecord[];
  /** The ids under which its records and changes are stored. */
  ownerIds: string[];
  /** Besides those of its sandboxes. */
  folders: string[];
  /** When it was last used, leaving its sandboxes aside. */
  usedAt(): number;
  /** Why it must not be touched. */
  inUse(): string | undefined;
  /** What would be lost with it, besides the files in its sandboxes. */
  atStake(): Promise<string | undefined> | string | undefined;
  /** Results that need not be applied from its sandboxes, since it answers for them itself. */
  covered?: string[];
  /** Removes all but its sandboxes, which have gone by then. */
  remove(): Promise<void> | void;
}
