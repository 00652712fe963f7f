// The history that a sandbox gets: HEAD's, the default and upstream branches', and their tags. It is packed in parts, so
// that the next snapshot packs only what is new.
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PACK_OBJECTS } from "../git/objects.ts";
import { initRepository, writeGitFile } from "../git/repository.ts";
import { asLines, type Git, gitOutput, ignoreGitError, linesOf, runGit, tryGit } from "../git/run.ts";
import { shareFile } from "../tree/copy.ts";
import { stateKey } from "../tree/state-key.ts";
import { namesIn } from "../tree/walk.ts";
import type { SourceRepository } from "./repository.ts";

/** All that its tips lead to, and the parts before it lack. */
interface Part {
  tips: string[];
  files: string[];
}

export interface History {
  /** Parts are shared only between histories with the same terms, and the tags only with the same `refs`. */
  terms: string;
  refs: string;
  parts: Part[];
  /** Lines of `<id> <ref>`. */
  tags: string[];
  shallow: string[];
}

export interface EarlierHistory extends History {
  /** The folder that has its files. */
  packs: string;
}

/** Git opens every pack each time it starts. */
const MAX_PARTS = 16;
/** People amend and rebase recent commits, so the first part ends before those. */
const RECENT_COMMITS = 20;
/** Git touches a pack when it is given an object that the pack has, and an overlay then copies that pack. */
const PACK_SIZE = "--max-pack-size=64m";

const notIn = (tips: readonly string[]): string[] => tips.map((id) => `^${id}`);

/** The first parts that hold nothing but what is wanted. Another branch's commits must not come along. */
async function partsToShare(git: Git, parts: Part[], tips: string[]): Promise<Part[]> {
  for (let count = parts.length >= MAX_PARTS ? 2 : parts.length; count > 0; count--) {
    const held = parts.slice(0, count).flatMap((part) => part.tips);
    const unwanted = await tryGit(git, ["rev-list", "-1", "--stdin"], asLines([...held, ...notIn(tips)]));
    if (unwanted === "") return parts.slice(0, count);
  }
  return [];
}

async function packPart(git: Git, tips: string[], before: Part[], into: string, isPartial = false): Promise<Part> {
  const made = join(git.gitDir ?? "", "made");
  mkdirSync(made, { recursive: true });
  const revisions = asLines([...tips, ...notIn(before.flatMap((part) => part.tips))]);
  const pack = [...PACK_OBJECTS, PACK_SIZE, "--non-empty", join(made, "pack")];
  // We never fetch, so what a partial clone lacks stays missing.
  if (isPartial)
    await runGit(git, pack, gitOutput(git, ["rev-list", "--objects", "--missing=allow-any", "--stdin"], revisions));
  else await runGit(git, [...pack, "--revs"], revisions);
  for (const name of isPartial ? namesIn(made, "").filter((one) => one.endsWith(".pack")) : [])
    writeFileSync(join(made, name.replace(/pack$/, "promisor")), "");
  const files = namesIn(made, "");
  for (const name of files) renameSync(join(made, name), join(into, name));
  return { tips, files };
}

async function packWith(
  git: Git,
  source: SourceRepository,
  heads: string[],
  into: string,
  earlier: EarlierHistory[],
): Promise<History> {
  const { shallow, isPartial, promisorPacks, commonDir } = source;
  const [terms, refs] = [stateKey([commonDir, shallow, promisorPacks]), stateKey([heads, source.tags])];
  const last = earlier.find((history) => history.terms === terms);
  const isSame = last?.refs === refs;
  const merged = [
    "for-each-ref",
    ...heads.map((id) => `--merged=${id}`),
    "--format=%(objectname) %(refname)",
    "refs/tags",
  ];
  const tags = isSame ? last.tags : source.tags.length > 0 ? linesOf((await tryGit(git, merged)) ?? "") : [];
  const tips = [...new Set([...heads, ...tags.map((line) => line.slice(0, line.indexOf(" ")))])];
  const parts = isSame ? [...last.parts] : await partsToShare(git, last?.parts ?? [], tips);
  for (const name of parts.flatMap(({ files }) => files))
    await shareFile(join(last?.packs ?? "", name), join(into, name));
  if (parts.length === 0) {
    const [mainline = ""] = heads.slice(1).concat(heads);
    const recent = linesOf(await runGit(git, ["rev-list", "--first-parent", `-${RECENT_COMMITS}`, mainline, "--"]));
    parts.push(await packPart(git, recent.slice(-1), [], into, isPartial));
  }
  const held = new Set(parts.flatMap((part) => part.tips));
  const added = tips.filter((id) => !held.has(id));
  if (added.length > 0) parts.push(await packPart(git, added, parts, into, isPartial));
  return { terms, refs, parts, tags, shallow };
}

/**
 * Puts the packs in `into`. It works in a repository of our own under `scratch`, so that git has no reason to write to the
 * user's. Undefined with no commit, for a folder that its repository does not track, and if even HEAD's files are lost.
 */
export async function packHistory(
  source: SourceRepository,
  { into, scratch }: Record<"into" | "scratch", string>,
  earlier: EarlierHistory[] = [],
): Promise<History | undefined> {
  const { head, prefix, format, commonDir, branches = [] } = source;
  if (!head || prefix) return undefined;
  mkdirSync(into, { recursive: true });
  // A repository whose past is damaged comes along as a shallow one.
  const heads = [...new Set([head, ...branches.map(({ id }) => id)])];
  for (const [name, shallow] of Object.entries({ whole: source.shallow, tips: heads })) {
    const git = { gitDir: join(scratch, name), signal: source.git.signal };
    initRepository(git.gitDir, format, { borrowed: join(commonDir, "objects"), shallow });
    writeGitFile(git.gitDir, "packed-refs", source.tags);
    const history = await packWith(git, { ...source, shallow }, heads, into, earlier).catch(ignoreGitError);
    if (history) return history;
    for (const file of namesIn(into, "")) await Bun.file(join(into, file)).delete();
  }
}
