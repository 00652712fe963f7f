// HEAD's ancestry and its tags, and nothing else of the user's .git.
import { join } from "node:path";
import { PACK_OBJECTS } from "../git/objects.ts";
import { initRepository, writeGitFile } from "../git/repository.ts";
import { asLines, linesOf, tryGit } from "../git/run.ts";
import type { SourceRepository } from "./read.ts";

export interface History {
  /** The folder that holds the pack and its index. */
  packs: string;
  /** Lines of `<id> <ref>`. */
  tags: string[];
  shallow: string[];
}

/**
 * Works in a repository of our own under `scratch`, so that git has no reason to write to the user's.
 * Undefined with no commit, for a subfolder, and for a clone that lacks even HEAD's files.
 */
export async function packHistory(source: SourceRepository, scratch: string): Promise<History | undefined> {
  const { head, prefix, format, commonDir } = source;
  if (!head || prefix) return undefined;
  // A partial clone lacks old objects and we never fetch, so it comes along as a shallow one.
  for (const [name, shallow] of Object.entries({ whole: source.shallow, tip: [head] })) {
    const git = { gitDir: join(scratch, name), signal: source.git.signal };
    initRepository(git.gitDir, format, { borrowed: join(commonDir, "objects"), shallow });
    writeGitFile(git.gitDir, "packed-refs", linesOf(source.tags));
    const reachable = ["for-each-ref", `--merged=${head}`, "--format=%(objectname) %(refname)", "refs/tags"];
    const tags = linesOf((source.tags && (await tryGit(git, reachable))) || "");
    const tips = [head, ...tags.map((line) => line.slice(0, head.length))];
    const packs = join(git.gitDir, "objects/pack");
    const packed = await tryGit(git, [...PACK_OBJECTS, "--revs", join(packs, "pack")], asLines(tips));
    if (packed !== undefined) return { packs, tags, shallow };
  }
}
