import { existsSync, realpathSync } from "node:fs";
import { basename } from "node:path";
import { repositoryTop } from "../workspace/git/top.ts";
import type { Client } from "./client.ts";

/** What runs on a folder are filed under. A server learns only the folder's name, and an id that tells it from others. */
export async function projectOf({ target }: Client, folder = "."): Promise<string> {
  const real = existsSync(folder) ? realpathSync(folder) : folder;
  const top = repositoryTop(real) ?? real;
  if (target.kind === "local") return top;
  const { recordFolder } = await import("./upload/folders.ts");
  return `${basename(top)}#${recordFolder(target, top).slice(0, 8)}`;
}
