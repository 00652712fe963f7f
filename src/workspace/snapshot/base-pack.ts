// Packs what the base has and HEAD lacks: uncommitted work, Git LFS content and submodules' files.
// A large pack is shared with later snapshots, less whatever the source has since lost, which no sandbox may find in it.
import { join } from "node:path";
import { diffTrees, PACK_OBJECTS } from "../git/objects.ts";
import type { Repository } from "../git/repository.ts";
import { asLines, linesOf, runGit } from "../git/run.ts";
import { shareFile } from "../tree/copy.ts";
import { namesIn, statAt } from "../tree/walk.ts";

/** A smaller pack is quickly made afresh. */
const SHARED_PACK_BYTES = 1024 * 1024;

/** The last snapshot's shared pack. */
export interface EarlierPack {
  base: string;
  folder: string;
  files: string[];
}

interface PackRequest {
  /** It can read the earlier base's objects. */
  git: Repository;
  base: string;
  head?: string;
  into: string;
  earlier?: EarlierPack;
}

const revisionsOf = ({ base, head }: PackRequest): string => asLines(head ? [base, `^${head}`] : [base]);

async function writePack({ git, into }: PackRequest, flags: string[], input: string): Promise<string[]> {
  const id = await runGit(git, [...PACK_OBJECTS, ...flags, join(into, "pack")], input);
  return namesIn(into, "").filter((name) => name.includes(id));
}

async function objectsIn(git: Repository, { folder, files }: EarlierPack): Promise<Set<string>> {
  const index = Bun.file(join(folder, files.find((name) => name.endsWith(".idx")) ?? ""));
  const rows = linesOf(await runGit(git, ["show-index"], index.stream()));
  return new Set(rows.map((row) => row.split(" ")[1] ?? ""));
}

/** Returns the files of the earlier pack, or of one that has what is left of it. */
async function carryOver(request: PackRequest, earlier: EarlierPack): Promise<string[]> {
  const { git, base, into } = request;
  const changes = await diffTrees(git, earlier.base, base);
  const replaced = changes.flatMap(({ before, after }) => (before && before.id !== after?.id ? before.id : []));
  const packed = replaced.length > 0 ? await objectsIn(git, earlier) : new Set<string>();
  // The name of a file that has gone is in a tree, even if its content is not in the pack.
  if (replaced.some((id) => packed.has(id)) || changes.some(({ after }) => !after)) {
    const needed = await runGit(git, ["rev-list", "--objects", "--no-object-names", "--stdin"], revisionsOf(request));
    const kept = linesOf(needed).filter((id) => packed.has(id));
    if (kept.length < packed.size) return writePack(request, [], asLines(kept));
  }
  for (const name of earlier.files) await shareFile(join(earlier.folder, name), join(into, name));
  return earlier.files;
}

/** Returns the files of the pack for later snapshots to share. */
export async function packBase(request: PackRequest): Promise<string[] | undefined> {
  const { git, base, head, into, earlier } = request;
  if (base === head) return undefined;
  const carried = earlier && (await carryOver(request, earlier));
  // Git leaves out only the packs of its own folder.
  for (const name of carried ?? []) await shareFile(join(into, name), join(git.gitDir, "objects/pack", name));
  const isPack = (name: string): boolean => name.endsWith(".pack");
  const kept = carried?.filter(isPack).map((name) => `--keep-pack=${name}`) ?? [];
  const rest = await writePack(request, [...kept, "--revs"], revisionsOf(request));
  const isLarge = (name: string): boolean => isPack(name) && (statAt(into, name)?.size ?? 0) > SHARED_PACK_BYTES;
  return [carried, rest].find((files) => files?.some(isLarge));
}
