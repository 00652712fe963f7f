// What this machine's folders are called. A host knows them only by ids that it cannot guess or read.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { createPrivateFile, writePrivateFile } from "../base/private-file.ts";
import { repositoryTop } from "../workspace/git/top.ts";
import type { Client } from "./client.ts";
import type { RemoteTarget } from "./target.ts";

const pathOf = ({ home }: RemoteTarget, name: string): string => join(home, "uploads", name);

/** Made once. Of commands that race to make it, all use the first one's. */
function saltOf(target: RemoteTarget): string {
  const path = pathOf(target, "salt");
  if (!existsSync(path)) createPrivateFile(path, crypto.randomUUID());
  return readFileSync(path, "utf8");
}

const idOf = (target: RemoteTarget, folder: string): string =>
  Bun.SHA256.hash(JSON.stringify([saltOf(target), target.baseUrl, folder]), "hex").slice(0, 32);

export function recordFolder(target: RemoteTarget, folder: string): string {
  const id = idOf(target, folder);
  writePrivateFile(pathOf(target, id), folder);
  return id;
}

/** Only a folder that was sent to this very host. */
export function recordedFolder(target: RemoteTarget, id: string | undefined): string | undefined {
  if (!id || !/^[\da-f]+$/.test(id) || !existsSync(pathOf(target, id))) return undefined;
  const folder = readFileSync(pathOf(target, id), "utf8");
  return idOf(target, folder) === id ? folder : undefined;
}

/** What runs on a folder are filed under. A server learns only the folder's name, and an id that tells it from others. */
export async function projectOf({ target }: Client, folder = "."): Promise<string> {
  const real = existsSync(folder) ? realpathSync(folder) : folder;
  const top = repositoryTop(real) ?? real;
  if (target.kind === "local") return top;
  return `${basename(top)}#${recordFolder(target, top).slice(0, 8)}`;
}
