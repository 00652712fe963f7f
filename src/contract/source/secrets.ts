// Finds the files of a source that stay on this machine unless `--include` names them.
import { createReadStream, createWriteStream, lutimesSync, mkdirSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import { encryptedPaths } from "../git/filters.ts";
import { isRegular, listTree, MODE, type Version } from "../git/objects.ts";
import { findRepository, formatOf, initRepository } from "../git/repository.ts";
import { type Git, gitFields, gitOutput, ignoreGitError } from "../git/run.ts";
import { ancestorsOf, foldersOf, onDisk, parentOf } from "../tree/paths.ts";
import { withTempFolder } from "../tree/remove.ts";
import { pacer, statAt, type TreeEntry } from "../tree/walk.ts";
import { type CredentialSign, credentialSign } from "./credentials.ts";

/** A file as its repository's HEAD has it. */
interface Committed extends Version {
  git: Git;
}

export interface Secret extends TreeEntry {
  sign: CredentialSign | "filter";
  /** Its own path, and those of the links to it. */
  names: string[];
  ciphertext?: Committed;
}

/** A folder, and the repository that it lies in. With no `gitDir`, it lies in none. */
export interface Checkout {
  root: string;
  git: Git;
  prefix: string;
}

interface GitFacts {
  /** With the ciphertext, for those that are committed. */
  encrypted: Map<string, Committed | undefined>;
  committed: Set<string>;
}

/** Asks about each path in its own repository, which may be a submodule or a nested one. */
export async function askRepositories(checkout: Checkout, paths: readonly string[]): Promise<GitFacts> {
  const { root, git } = checkout;
  const nested = new Map<string, Checkout>();
  for (const folder of foldersOf(paths)) {
    const found = statAt(root, `${folder}/.git`) && (await findRepository(join(root, folder), git.signal));
    if (found?.prefix !== "") continue;
    nested.set(folder, { root: found.git.workTree, git: { ...found.git, caller: git.caller }, prefix: "" });
  }
  const repositoryOf = (path: string): string => ancestorsOf(path).findLast((folder) => nested.has(folder)) ?? "";
  const groups = nested.size > 0 ? Map.groupBy(paths, repositoryOf) : new Map([["", paths]]);
  const facts: GitFacts = { encrypted: new Map(), committed: new Set() };
  for (const [folder, group] of groups) await addFacts(facts, nested.get(folder) ?? checkout, folder, group);
  return facts;
}

/** The paths start at the source's top, where the checkout is at `folder`. */
async function addFacts(facts: GitFacts, checkout: Checkout, folder: string, paths: readonly string[]): Promise<void> {
  const { root, git, prefix } = checkout;
  if (!git.gitDir) {
    // A copy of an unlocked repository still has the attributes that say what was encrypted.
    return withTempFolder(tmpdir(), (gitDir) => {
      initRepository(gitDir);
      return addFacts(facts, { root, git: { ...git, gitDir, workTree: root }, prefix }, folder, paths);
    });
  }
  const start = folder && `${folder}/`;
  const inRepository = prefix || start ? paths.map((path) => prefix + path.slice(start.length)) : paths;
  const [encrypted, committed = []] = await Promise.all([
    encryptedPaths(git, inRepository),
    gitFields(git, ["ls-tree", "-r", "-z", "--name-only", `HEAD:${prefix}`]).catch(ignoreGitError),
  ]);
  for (const path of committed) facts.committed.add(start + path);
  // The ids take twice as long to list, and most repositories have nothing encrypted.
  const tree = encrypted.length > 0 && committed.length > 0 ? await listTree(git, `HEAD:${prefix}`) : undefined;
  for (const path of encrypted.map((full) => full.slice(prefix.length))) {
    const version = tree?.get(path);
    facts.encrypted.set(start + path, isRegular(version) ? { ...version, git } : undefined);
  }
}

/** True in a locked clone, where the file on disk is the ciphertext. */
async function isAsCommitted(root: string, { path, stats }: TreeEntry, { id }: Version): Promise<boolean> {
  const hasher = new Bun.CryptoHasher(formatOf(id)).update(`blob ${stats.size}\0`);
  for await (const chunk of createReadStream(onDisk(root, path))) hasher.update(chunk);
  return hasher.digest("hex") === id;
}

/** The links among the entries, by the path that each leads to. */
function linksByTarget(root: string, entries: readonly TreeEntry[]): Map<string | undefined, TreeEntry[]> {
  const links = entries.filter(({ stats }) => stats.isSymbolicLink());
  return Map.groupBy(links, ({ path }) => {
    try {
      return relative(root, realpathSync(onDisk(root, path)));
    } catch {
      return undefined;
    }
  });
}

/** The file of which this is an editor's or a merge's copy, or else the path itself. */
const originalOf = (path: string): string =>
  path.replace(/(~|\.(bak|orig|old|save))$/, "").replace(/(^|\/)(?:\.([^/]+)\.sw[op]|#([^/]+)#)$/, "$1$2$3");

const inodeOf = ({ stats }: TreeEntry): string => `${stats.dev}:${stats.ino}`;

/** Files that a filter has decrypted, and credentials that no commit holds. What is committed travels with history. */
export async function findSecrets(checkout: Checkout, entries: readonly TreeEntry[]): Promise<Secret[]> {
  const { root, git } = checkout;
  const pace = pacer(git.signal);
  const files = entries.filter(({ stats }) => stats.isFile());
  const paths = files.map(({ path }) => path);
  const { encrypted, committed } = await askRepositories(checkout, paths);
  const links = linksByTarget(root, entries);
  const namesOf = (path: string): string[] => [path, ...(links.get(path) ?? []).map((link) => link.path)];

  const secrets = new Map<string, Secret>();
  for (const file of files.filter(({ path }) => encrypted.has(path))) {
    const ciphertext = encrypted.get(file.path);
    if (ciphertext && (await isAsCommitted(root, file, ciphertext))) continue;
    secrets.set(file.path, { ...file, sign: "filter", names: namesOf(file.path), ciphertext });
  }
  const uncommitted = files.filter(({ path }) => !committed.has(path) && !encrypted.has(path));
  for (const file of uncommitted) {
    await pace();
    const [names, original] = [namesOf(file.path), originalOf(file.path)];
    const sign = secrets.has(original) ? "name" : credentialSign(root, file, [...names, original]);
    if (sign) secrets.set(file.path, { ...file, sign, names });
  }
  const inodes = new Set([...secrets.values()].map(inodeOf));
  const hardLinks = uncommitted.filter((file) => file.stats.nlink > 1 && inodes.has(inodeOf(file)));
  for (const file of hardLinks) {
    if (!secrets.has(file.path)) secrets.set(file.path, { ...file, sign: "name", names: namesOf(file.path) });
  }
  return [...secrets.values()];
}

/** Writes the secrets that are committed as a locked clone would have them, and returns those. */
export async function writeCiphertexts(secrets: readonly Secret[], folder: string): Promise<TreeEntry[]> {
  const written: TreeEntry[] = [];
  for (const { path, stats, ciphertext } of secrets) {
    if (!ciphertext) continue;
    const file = onDisk(folder, path);
    const mode = ciphertext.mode === MODE.executable ? 0o755 : 0o644;
    mkdirSync(onDisk(folder, parentOf(path)), { recursive: true });
    await pipeline(gitOutput(ciphertext.git, ["cat-file", "blob", ciphertext.id]), createWriteStream(file, { mode }));
    lutimesSync(file, stats.atime, new Date(Math.floor(stats.mtimeMs)));
    written.push({ path, stats });
  }
  return written;
}
