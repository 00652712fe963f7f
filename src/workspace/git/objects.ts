// Reading and writing trees and packs, with no working tree involved.
import { decodeName } from "../tree/paths.ts";
import { asFields, asLines, type Git, gitBytes, gitFields, gitOutput, runGit } from "./run.ts";

export const MODE = {
  file: "100644",
  executable: "100755",
  link: "120000",
  submodule: "160000",
  tree: "040000",
} as const;

export interface Version {
  mode: string;
  id: string;
}

export interface PathChange {
  path: string;
  /** Set for a rename, where renames were asked for. */
  oldPath?: string;
  before?: Version;
  after?: Version;
}

/** A path's new version; none removes it. */
export type Edits = Map<string, Version | undefined>;

export const sameVersion = (a?: Version, b?: Version): boolean => a?.id === b?.id && a?.mode === b?.mode;
export const isRegular = (version?: Version): version is Version => version?.mode.startsWith("100") ?? false;

/** Of a regular file's permissions, git keeps only whether its owner may run it. */
export const fileMode = (permissions: number): string => (permissions & 0o100 ? MODE.executable : MODE.file);

function byPath(fields: string[], idColumn: number): Map<string, Version> {
  return new Map(
    fields.map((field) => {
      const tab = field.indexOf("\t");
      const columns = field.slice(0, tab).split(" ");
      return [field.slice(tab + 1), { mode: columns[0] ?? "", id: columns[idColumn] ?? "" }];
    }),
  );
}

/** Everything in a commit or tree, folders included. */
export const listTree = async (git: Git, tree: string): Promise<Map<string, Version>> =>
  byPath(await gitFields(git, ["ls-tree", "-r", "-t", "-z", "--full-tree", tree]), 2);

export const listIndex = async (git: Git): Promise<Map<string, Version>> =>
  byPath(await gitFields(git, ["ls-files", "--stage", "-z"]), 1);

/** The text of each file, read by one process. It is empty for whatever is absent or no regular file. */
export async function readTexts(git: Git, versions: readonly (Version | undefined)[]): Promise<string[]> {
  const ids = versions.filter(isRegular).map(({ id }) => id);
  const output =
    ids.length > 0 ? await gitBytes(git, ["cat-file", "--batch=%(objectsize)"], asLines(ids)) : Buffer.of();
  let at = 0;
  return versions.map((version) => {
    if (!isRegular(version)) return "";
    const start = output.indexOf("\n", at) + 1;
    const end = start + Number(output.toString("latin1", at, start));
    at = end + 1;
    return decodeName(output.subarray(start, end));
  });
}

/** Those files of a commit whose path matches. It is much quicker than a list of all. */
export async function listMatching(git: Git, tree: string, pattern: RegExp): Promise<Map<string, Version>> {
  const output = await runGit(git, ["ls-tree", "-r", "-z", "--full-tree", tree]);
  const ends = output.matchAll(new RegExp(`[\t/](?:${pattern.source})(?=\0)`, "g"));
  const fields = Array.from(ends, ({ index }) =>
    output.slice(output.lastIndexOf("\0", index) + 1, output.indexOf("\0", index)),
  );
  return byPath(fields, 2);
}

export const pathsWithMode = (entries: Map<string, Version>, mode: string): string[] =>
  [...entries].filter(([, version]) => version.mode === mode).map(([path]) => path);

export const diffTrees = (git: Git, from: string, to: string, flags: string[] = []): Promise<PathChange[]> =>
  rawDiff(git, ["diff-tree", "-r", "-z", ...flags, from, to]);

/** From the tree to the index. */
export const diffIndex = (git: Git, tree: string): Promise<PathChange[]> =>
  rawDiff(git, ["diff-index", "--cached", "-z", tree, "--"]);

async function rawDiff(git: Git, args: string[]): Promise<PathChange[]> {
  const fields = (await gitFields(git, args)).values();
  const version = (mode = "", id = ""): Version | undefined => (mode === "000000" ? undefined : { mode, id });
  return Array.from(fields, (header) => {
    const [oldMode, newMode, oldId, newId, status] = header.slice(1).split(" ");
    const oldPath = status?.startsWith("R") ? fields.next().value : undefined;
    return {
      path: fields.next().value ?? "",
      oldPath,
      before: version(oldMode, oldId),
      after: version(newMode, newId),
    };
  });
}

export const INDEX_INFO = ["-z", "--index-info"];

/** Removals go first, so that a file and a folder can trade places. `anyId` tells the length of an id. */
export function indexInfo(edits: Edits, anyId: string): string {
  const absent: Version = { mode: "0", id: "0".repeat(anyId.length) };
  const ordered = [...edits].sort(([, a], [, b]) => Number(Boolean(a)) - Number(Boolean(b)));
  return asFields(ordered.map(([path, { mode, id } = absent]) => `${mode} ${id}\t${path}`));
}

export async function editIndex(git: Git, edits: Edits, anyId: string): Promise<void> {
  if (edits.size > 0) await runGit(git, ["update-index", ...INDEX_INFO], indexInfo(edits, anyId));
}

export const PACK_OBJECTS = ["pack-objects", "--quiet", "--delta-base-offset", "--window=0"];

/** A pack of the revisions, in which `^id` leaves out what that commit has. */
export const packRevisions = (git: Git, revisions: string[]): AsyncGenerator<Uint8Array> =>
  gitOutput(git, [...PACK_OBJECTS, "--revs", "--stdout"], asLines(revisions));

export async function storePack(git: Git, pack: AsyncIterable<Uint8Array>, flags: string[] = []): Promise<void> {
  await runGit(git, ["index-pack", "--stdin", ...flags], pack);
}
