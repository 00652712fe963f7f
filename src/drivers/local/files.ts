import { existsSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import type { Layout } from "../../channel/protocol.ts";
import { chownTree } from "../../workspace/tree/copy.ts";
import { statAt } from "../../workspace/tree/walk.ts";
import { LAYOUT, PARTS, type SandboxSpec } from "../driver.ts";
import { copyFolder, ensurePrivateCopy, makeFolder } from "../private-copy.ts";
import { accountLines, sandboxOwner } from "../sandbox-user.ts";
import { type Bubblewrap, overlayWorks } from "./bubblewrap.ts";
import { markReplacedFolders } from "./replaced-folders.ts";

export const changesFolder = (spec: SandboxSpec): string => join(spec.dir, "changes");

/** A copy of the home may have lost its owners. */
async function restoreOwner(folder: string): Promise<void> {
  const stats = statAt(folder, "");
  if (sandboxOwner && stats?.isDirectory() && stats.uid !== sandboxOwner.uid) await chownTree(folder, sandboxOwner);
}

async function overlayFlags(spec: SandboxSpec, part: keyof Layout, folder: string, at: string): Promise<string[]> {
  const upper = join(folder, part);
  await makeFolder(upper, sandboxOwner);
  const lower = spec.layers.map((layer) => join(layer, part)).filter(existsSync);
  if (lower.length === 0) return ["--bind", upper, at];
  await makeFolder(`${upper}.work`);
  return [...lower.flatMap((path) => ["--overlay-src", path]), "--overlay", upper, `${upper}.work`, at];
}

/** The workspace and home: an overlay on the shared layers where one mounts, else a copy. The first choice stays. */
export async function fileFlags(spec: SandboxSpec, bubblewrap: Bubblewrap): Promise<string[]> {
  const changes = changesFolder(spec);
  for (const folder of [...spec.layers, changes, copyFolder(spec)])
    for (const part of PARTS) await restoreOwner(join(folder, part));
  markReplacedFolders(changes);
  const trialFlags = (): Promise<string[]> => overlayFlags(spec, "workspace", join(spec.dir, "trial"), "/dev/shm");
  const overlay =
    existsSync(changes) || (!existsSync(copyFolder(spec)) && (await overlayWorks(bubblewrap, trialFlags)));
  const flags: string[] = [];
  for (const part of PARTS) {
    if (overlay) flags.push(...(await overlayFlags(spec, part, changes, LAYOUT[part])));
    else flags.push("--bind", join(await ensurePrivateCopy(spec, sandboxOwner), part), LAYOUT[part]);
  }
  return flags;
}

/** Stand-ins for the files that would list the host's users and machines. */
export function identityFlags(spec: SandboxSpec): string[] {
  const { passwd, group } = accountLines(sandboxOwner ?? userInfo());
  const files = {
    passwd: `root:x:0:0::/root:/bin/sh\n${passwd}\n`,
    group: `root:x:0:\n${group}\n`,
    hosts: "127.0.0.1 localhost sandbox\n::1 localhost\n",
  };
  return Object.entries(files).flatMap(([name, content]) => {
    writeFileSync(join(spec.dir, name), content, { mode: 0o644 });
    return ["--ro-bind", join(spec.dir, name), `/etc/${name}`];
  });
}
