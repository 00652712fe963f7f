// No path and no link of an agent's may lead out of the target, or into a .git.
import { TangleError } from "../../base/errors.ts";
import type { Version } from "../git/objects.ts";
import { type Git, runGit } from "../git/run.ts";
import { isGitName, isUnsafePath, namePaths } from "../tree/paths.ts";

/** Where the link at a path points, as things will be after applying; undefined if there is no link. */
export type LinkReader = (path: string) => Promise<string | undefined>;

const MAX_HOPS = 40;
const REMOVE_THEM = "Remove them in the sandbox with `tangle exec` and apply again, or read `tangle sandbox diff`.";

export const readLinkBlob = (git: Git, { id }: Version): Promise<string> => runGit(git, ["cat-file", "blob", id]);

/** Follows the path one name at a time, as the kernel would: `..` after a link is not where it seems. */
async function leadsOut(link: string, readLink: LinkReader): Promise<boolean> {
  const pending = link.split("/");
  const reached: string[] = [];
  let hops = 0;
  for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
    if (name === "" || name === ".") continue;
    if (isGitName(name)) return true;
    if (name === "..") {
      if (reached.pop() === undefined) return true;
      continue;
    }
    const target = await readLink([...reached, name].join("/"));
    if (target === undefined) reached.push(name);
    else if (target.startsWith("/") || target.includes("\0") || target.length > 4096 || ++hops > MAX_HOPS) return true;
    else pending.unshift(...target.split("/"));
  }
  return false;
}

export async function refuseEscapingLinks(links: readonly string[], readLink: LinkReader): Promise<void> {
  const escaping: string[] = [];
  for (const link of links) if (await leadsOut(link, readLink)) escaping.push(link);
  refuseUnsafe(escaping, "These links lead outside the project or into .git");
}

export function refuseUnsafePaths(paths: readonly string[]): void {
  refuseUnsafe(paths.filter(isUnsafePath), "These paths lead outside the project or into .git");
}

export function refuseUnsafe(files: readonly string[], why: string, nextStep = REMOVE_THEM): void {
  if (files.length === 0) return;
  throw new TangleError("UNSAFE_CHANGE", `Nothing was applied, because of ${namePaths(files)}`, {
    cause: `${why}.`,
    nextStep,
    details: { files },
  });
}
