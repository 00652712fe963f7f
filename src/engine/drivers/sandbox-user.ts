import type { Owner } from "../workspace/snapshot-types.ts";

/** Who sandboxes run as when the engine is root: an id that no distribution hands to an account or a service. */
export const sandboxOwner: Owner | undefined = process.getuid?.() === 0 ? { uid: 60999, gid: 60999 } : undefined;
