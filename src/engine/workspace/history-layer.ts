// HEAD's ancestry and its tags, and nothing else of the user's .git.
import { existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { PACK_OBJECTS } from "../../contract/git/objects.ts";
import { borrowObjects, initRepository, writeGitFile } from "../../contract/git/repository.ts";
import { asLines, linesOf, tryGit } from "../../contract/git/run.ts";
import { chownTree } from "../../contract/tree/copy.ts";
import { withTempFolder } from "../../contract/tree/remove.ts";
import { cacheKey, type LayerContext, layerPath } from "./cache.ts";
import type { SourceRepository } from "./source.ts";

export const gitDirOf = (layer: string): string => join(layer, "workspace/.git");

/** Undefined where there is no history to bring: no commit, a subfolder, or a clone that lacks even HEAD's files. */
export async function historyLayer(
  repository: SourceRepository | undefined,
  context: LayerContext,
): Promise<string | undefined> {
  if (!repository?.head || repository.prefix) return undefined;
  const { head, tags, shallow, commonDir } = repository;
  const { home, owner, build } = context;
  const key = cacheKey([head, tags, shallow, commonDir, owner]);
  const layer = await build(layerPath(home, `history-${key}`), async (draft) => {
    // A partial clone lacks old objects and we never fetch, so it comes along as a shallow one.
    const packed =
      (await packHistory(repository, head, shallow, draft)) || (await packHistory(repository, head, [head], draft));
    if (packed && owner) await chownTree(join(draft, "workspace"), owner);
  });
  return existsSync(gitDirOf(layer)) ? layer : undefined;
}

/** Works in a repository of our own, so that git has no reason to write to the user's. */
function packHistory(source: SourceRepository, head: string, shallow: string[], layer: string): Promise<boolean> {
  return withTempFolder(layer, async (gitDir) => {
    const git = { gitDir, signal: source.git.signal };
    initRepository(gitDir, source.format);
    borrowObjects(gitDir, join(source.commonDir, "objects"));
    writeGitFile(gitDir, "packed-refs", linesOf(source.tags));
    if (shallow.length > 0) writeGitFile(gitDir, "shallow", shallow);

    const reachable = ["for-each-ref", `--merged=${head}`, "--format=%(objectname) %(refname)", "refs/tags"];
    const tags = linesOf((source.tags && (await tryGit(git, reachable))) || "");
    const tips = [head, ...tags.map((line) => line.slice(0, head.length))];
    const packs = join(gitDir, "objects/pack");
    if ((await tryGit(git, [...PACK_OBJECTS, "--revs", join(packs, "pack")], asLines(tips))) === undefined)
      return false;

    await mkdir(join(gitDirOf(layer), "objects"), { recursive: true });
    await rename(packs, join(gitDirOf(layer), "objects/pack"));
    if (tags.length > 0) writeGitFile(gitDirOf(layer), "packed-refs", tags);
    if (shallow.length > 0) writeGitFile(gitDirOf(layer), "shallow", shallow);
    return true;
  });
}
