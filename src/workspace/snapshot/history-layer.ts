import { existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { writeGitFile } from "../git/repository.ts";
import { packHistory } from "../source/history.ts";
import type { SourceRepository } from "../source/read.ts";
import { chownTree } from "../tree/copy.ts";
import { withTempFolder } from "../tree/remove.ts";
import { cacheKey, type LayerContext, layerPath } from "./cache.ts";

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
  const layer = await build(layerPath(home, `history-${key}`), (draft) =>
    withTempFolder(draft, async (scratch) => {
      const history = await packHistory(repository, scratch);
      if (!history) return;
      const gitDir = gitDirOf(draft);
      await mkdir(join(gitDir, "objects"), { recursive: true });
      await rename(history.packs, join(gitDir, "objects/pack"));
      if (history.tags.length > 0) writeGitFile(gitDir, "packed-refs", history.tags);
      if (history.shallow.length > 0) writeGitFile(gitDir, "shallow", history.shallow);
      if (owner) await chownTree(join(draft, "workspace"), owner);
    }),
  );
  return existsSync(gitDirOf(layer)) ? layer : undefined;
}
