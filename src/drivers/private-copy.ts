import { existsSync, statSync } from "node:fs";
import { chown, mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import type { Footprint } from "../limits/footprint.ts";
import { copyTree, type Owner } from "../workspace/tree/copy.ts";
import { removeTree } from "../workspace/tree/remove.ts";
import type { SandboxSpec } from "./driver.ts";

export const copyFolder = (spec: SandboxSpec): string => join(spec.dir, "files");

/** The folder's ctime tells when the copy was finished. */
export function filesInCopy(spec: SandboxSpec): Pick<Footprint, "folders" | "filledAtMs"> {
  return { folders: [copyFolder(spec)], filledAtMs: statSync(copyFolder(spec)).ctimeMs };
}

export async function makeFolder(path: string, owner?: Owner): Promise<void> {
  await mkdir(path, { recursive: true });
  if (owner) await chown(path, owner.uid, owner.gid);
}

/** Lays the layers down as plain files, once. It appears whole or not at all, so a crash leaves no half workspace. */
export async function ensurePrivateCopy(spec: SandboxSpec, owner?: Owner): Promise<string> {
  const folder = copyFolder(spec);
  if (existsSync(folder)) return folder;
  const partial = `${folder}.partial`;
  await removeTree(partial);
  await makeFolder(join(partial, "workspace"), owner);
  await makeFolder(join(partial, "home"), owner);
  for (const layer of spec.layers) await copyTree(layer, partial, { owner });
  await rename(partial, folder);
  return folder;
}
