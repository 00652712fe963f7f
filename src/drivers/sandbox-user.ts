import type { Owner } from "../workspace/tree/copy.ts";
import { LAYOUT } from "./driver.ts";

/** An id that no distribution hands to an account or a service. */
export const SANDBOX_USER: Owner = { uid: 60999, gid: 60999 };

/** Who sandboxes on this machine run as, when the engine is root. Otherwise they run as its own user. */
export const sandboxOwner: Owner | undefined = process.getuid?.() === 0 ? SANDBOX_USER : undefined;

/** The sandbox user's lines in /etc/passwd and /etc/group, without which many programs refuse to start. */
export const accountLines = ({ uid, gid }: Owner): { passwd: string; group: string } => ({
  passwd: `agent:x:${uid}:${gid}::${LAYOUT.home}:/bin/bash`,
  group: `agent:x:${gid}:`,
});
