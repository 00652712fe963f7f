import { existsSync, statSync } from "node:fs";
import { chown, mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { FILLED_MARK } from "../channel/protocol.ts";
import type { Footprint } from "../limits/footprint.ts";
import { foldersToCopy } from "../workspace/snapshot/layers.ts";
import { copyTree, type Owner } from "../workspace/tree/copy.ts";
import { removeTree } from "../workspace/tree/remove.ts";
import { PARTS, type SandboxSpec } from "./driver.ts";

export const copyFolder = (spec: Pick<SandboxSpec, "dir">): string => join(spec.dir, "files");

/** The folder's ctime tells when the copy was finished. */
export function filesInCopy(spec: SandboxSpec): Pick<Footprint, "folders" | "filledAtMs"> {
  return { folders: [copyFolder(spec)], filledAtMs: statSync(copyFolder(spec)).ctimeMs };
}

export async function makeFolder(path: string, owner?: Owner): Promise<void> {
  await mkdir(path, { recursive: true });
  if (owner) await chown(path, owner.uid, owner.gid);
}

/** Lays the layers down as plain files, once. It appears whole or not at all, so a crash leaves no half workspace. */
export async function ensurePrivateCopy(spec: Pick<SandboxSpec, "dir" | "layers">, owner?: Owner): Promise<string> {
  const folder = copyFolder(spec);
  if (existsSync(folder)) return folder;
  const partial = `${folder}.partial`;
  await removeTree(partial);
  for (const part of PARTS) {
    await makeFolder(join(partial, part), owner);
    for (const { root, skip } of foldersToCopy(spec.layers, part))
      await copyTree(root, join(partial, part), { skip, owner });
  }
  const mark = join(partial, "home", FILLED_MARK);
  await makeFolder(dirname(mark), owner);
  await writeFile(mark, "");
  await rename(partial, folder);
  return folder;
}
