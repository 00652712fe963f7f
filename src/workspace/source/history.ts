// HEAD's ancestry and its tags, and nothing else of the user's .git.
import { join } from "node:path";
import { PACK_OBJECTS } from "../git/objects.ts";
import { borrowObjects, initRepository, writeGitFile } from "../git/repository.ts";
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
  const { head, prefix, shallow } = source;
  if (!head || prefix) return undefined;
  // A partial clone lacks old objects and we never fetch, so it comes along as a shallow one.
  return (
    (await packDownTo(shallow, source, head, join(scratch, "whole"))) ??
    (await packDownTo([head], source, head, join(scratch, "tip")))
  );
}

async function packDownTo(
  shallow: string[],
  source: SourceRepository,
  head: string,
  gitDir: string,
): Promise<History | undefined> {
  const git = { gitDir, signal: source.git.signal };
  initRepository(gitDir, source.format);
  borrowObjects(gitDir, join(source.commonDir, "objects"));
  writeGitFile(gitDir, "packed-refs", linesOf(source.tags));
  if (shallow.length > 0) writeGitFile(gitDir, "shallow", shallow);

  const reachable = ["for-each-ref", `--merged=${head}`, "--format=%(objectname) %(refname)", "refs/tags"];
  const tags = linesOf((source.tags && (await tryGit(git, reachable))) || "");
  const tips = [head, ...tags.map((line) => line.slice(0, head.length))];
  const packs = join(gitDir, "objects/pack");
  const packed = await tryGit(git, [...PACK_OBJECTS, "--revs", join(packs, "pack")], asLines(tips));
  return packed === undefined ? undefined : { packs, tags, shallow };
}
