import { existsSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import type { Part } from "../../channel/protocol.ts";
import { COMMITTER } from "../../workspace/git/object-store.ts";
import { chownTree } from "../../workspace/tree/copy.ts";
import { statAt } from "../../workspace/tree/walk.ts";
import { LAYOUT, PARTS, RESOLV_CONF, type SandboxSpec } from "../driver.ts";
import { copyFolder, ensurePrivateCopy, makeFolder } from "../private-copy.ts";
import { accountLines, sandboxOwner } from "../sandbox-user.ts";
import { type Bubblewrap, overlayWorks } from "./bubblewrap.ts";
import { hideRemovedPaths, renameHelper, UPPER_FOLDERS } from "./overlay.ts";
import { markReplacedFolders } from "./replaced-folders.ts";

export const changesFolder = (spec: SandboxSpec): string => join(spec.dir, "changes");

/** A copy of the home may have lost its owners. */
async function restoreOwner(folder: string): Promise<void> {
  const stats = statAt(folder, "");
  if (sandboxOwner && stats?.isDirectory() && stats.uid !== sandboxOwner.uid) await chownTree(folder, sandboxOwner);
}

async function overlayFlags(spec: SandboxSpec, part: Part, folder: string, at: string): Promise<string[]> {
  const upper = join(folder, part);
  await makeFolder(upper, sandboxOwner);
  const lower = spec.layers.map((layer) => join(layer, part)).filter(existsSync);
  if (lower.length === 0) return ["--bind", upper, at];
  await makeFolder(`${upper}.work`);
  return [...lower.flatMap((path) => ["--overlay-src", path]), "--overlay", upper, `${upper}.work`, at];
}

interface Mounts {
  flags: string[];
  isOverlay: boolean;
  /** The command that the guest has to run under. */
  helper: string[];
}

const HELPER = "/run/tangle/folder-renames.pl";

/** The workspace and home: an overlay on the shared layers where one works, else a copy. The first choice stays. */
export async function fileFlags(spec: SandboxSpec, bubblewrap: Bubblewrap): Promise<Mounts> {
  const changes = changesFolder(spec);
  for (const folder of [...spec.layers, changes, copyFolder(spec)])
    for (const part of PARTS) await restoreOwner(join(folder, part));
  markReplacedFolders(changes);
  const helper = renameHelper(spec.dir);
  const trialFlags = (): Promise<string[]> => overlayFlags(spec, "workspace", join(spec.dir, "trial"), "/dev/shm");
  const isOverlay =
    existsSync(changes) ||
    (!existsSync(copyFolder(spec)) && (await overlayWorks(bubblewrap, trialFlags, helper?.argv(helper.file))));
  const flags: string[] = [];
  for (const layer of isOverlay ? spec.layers : []) hideRemovedPaths(layer);
  for (const part of PARTS) {
    if (!isOverlay) flags.push("--bind", join(await ensurePrivateCopy(spec, sandboxOwner), part), LAYOUT[part]);
    else {
      flags.push(...(await overlayFlags(spec, part, changes, LAYOUT[part])));
      flags.push("--dir", UPPER_FOLDERS, "--ro-bind", join(changes, part), join(UPPER_FOLDERS, part));
    }
  }
  if (!isOverlay || !helper) return { flags, isOverlay, helper: [] };
  return { flags: [...flags, "--ro-bind", helper.file, HELPER], isOverlay, helper: helper.argv(HELPER) };
}

/** Stand-ins for the files that would list the host's users and machines. */
export function identityFlags(spec: SandboxSpec): string[] {
  const { passwd, group } = accountLines(sandboxOwner ?? userInfo());
  const files = {
    passwd: `root:x:0:0::/root:/bin/sh\n${passwd}\n`,
    group: `root:x:0:\n${group}\n`,
    hosts: "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "hosts: files dns\n",
    "resolv.conf": RESOLV_CONF,
    // For repositories that the agent or a test makes.
    gitconfig: `[user]\n\tname = ${COMMITTER.name}\n\temail = ${COMMITTER.email}\n`,
  };
  return Object.entries(files).flatMap(([name, content]) => {
    writeFileSync(join(spec.dir, name), content, { mode: 0o644 });
    return ["--ro-bind", join(spec.dir, name), `/etc/${name}`];
  });
}
