// Finds the files of a source that stay on this machine unless `--include` names them.

import { createReadStream, createWriteStream, lutimesSync, mkdirSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import { tryRead } from "../../base/try-read.ts";
import { encrypting, filtersInHead, filtersOf, mayEncrypt, readFilterSettings, smudge } from "../git/filters.ts";
import { isRegular, listTree, MODE, type Version } from "../git/objects.ts";
import { findRepository, formatOf, initRepository } from "../git/repository.ts";
import { type Git, gitBytes, gitFields, gitOutput, ignoreGitError, runGit } from "../git/run.ts";
import { ancestorsOf, foldersOf, nameOf, onDisk, parentOf } from "../tree/paths.ts";
import { withTempFolder } from "../tree/remove.ts";
import { pacer, statAt, type TreeEntry } from "../tree/walk.ts";
import {
  type CredentialSign,
  credentialSign,
  credentialsIn,
  disclosuresOf,
  hasCredentialName,
  headOf,
  readHead,
} from "./credentials.ts";

/** A file as its repository's HEAD has it. */
interface Committed extends Version {
  git: Git;
}

export interface Secret extends TreeEntry {
  sign: CredentialSign | "filter";
  /** Its own path, and those of the links to it. */
  names: string[];
  /** What the sandbox gets in its place. */
  committed?: Committed;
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
  /** With a function that finds the version, which is seldom needed. */
  committed: Map<string, (path: string) => Promise<Committed | undefined>>;
  /** Marked skip-worktree or assume-unchanged, as people do to keep their edits out of commits. */
  hidden: Set<string>;
  /** For each file that HEAD has encrypted and this checkout can decrypt, a function that does so. */
  decryptors: Map<string, () => Promise<Buffer | undefined>>;
}

const MAX_NAMED_PATHS = 200;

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
  const facts: GitFacts = { encrypted: new Map(), committed: new Map(), hidden: new Set(), decryptors: new Map() };
  for (const [folder, group] of paths.length > 0 ? groups : [])
    await addFacts(facts, nested.get(folder) ?? checkout, folder, group);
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
  const configured = await readFilterSettings(git);
  const mayDecrypt = [...configured.keys()].some((name) => mayEncrypt(name, configured));
  // A decrypted file may have been moved, so then every committed one matters.
  const isFew = !mayDecrypt && !prefix && paths.length <= MAX_NAMED_PATHS && paths.every((path) => path.isWellFormed());
  const only = isFew ? ["--", ...inRepository] : [];
  const [onDiskFilters, index, committed = []] = await Promise.all([
    filtersOf(git, inRepository),
    runGit(git, ["ls-files", "-v", "-z", ...only]),
    gitFields(git, ["ls-tree", "-r", "-z", "--name-only", `HEAD:${prefix}`, ...only]).catch(ignoreGitError),
  ]);
  const inSource = (full: string): string => start + full.slice(prefix.length);
  for (const [, full = ""] of `\0${index}`.matchAll(/\0[Sa-z] ([^\0]+)/g)) {
    if (full.startsWith(prefix)) facts.hidden.add(inSource(full));
  }

  // The ids take twice as long to list, and most repositories have no secret.
  let tree: Promise<Map<string, Version>> | undefined;
  const versionOf = async (path: string): Promise<Committed | undefined> => {
    if (committed.length === 0) return undefined;
    tree ??= listTree(git, `HEAD:${prefix}`);
    const version = (await tree).get(path.slice(start.length));
    return isRegular(version) ? { ...version, git } : undefined;
  };
  for (const path of committed) facts.committed.set(start + path, versionOf);

  const canDecrypt = committed.length > 0 && mayDecrypt;
  const headFilters = canDecrypt
    ? await filtersInHead(git, [...new Set([...inRepository, ...committed.map((path) => prefix + path)])])
    : new Map<string, string>();
  for (const filters of [headFilters, onDiskFilters]) {
    for (const [full, filter] of encrypting(filters, configured)) {
      const version = await versionOf(inSource(full));
      facts.encrypted.set(inSource(full), version);
      if (!version || !configured.has(filter)) continue;
      facts.decryptors.set(inSource(full), () => smudge(git, filter, full, version.id));
    }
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
  return Map.groupBy(links, ({ path }) => tryRead(() => relative(root, realpathSync(onDisk(root, path)))));
}

/** The file of which this is an editor's or a merge's copy, or else the path itself. */
const originalOf = (path: string): string =>
  path.replace(/(~|\.(bak|orig|old|save))$/, "").replace(/(^|\/)(?:\.([^/]+)\.sw[op]|#([^/]+)#)$/, "$1$2$3");

const inodeOf = ({ stats }: TreeEntry): string => `${stats.dev}:${stats.ino}`;

/** Stricter than on a branch, since a file that is wrongly taken for a copy goes missing. */
const SHARE_OF_LINES = 0.75;

/** A test for the files that the user has made by copying or moving a decrypted one. */
async function copyTest(
  root: string,
  decrypted: readonly string[],
  { decryptors }: GitFacts,
): Promise<(path: string) => boolean> {
  const texts = new Set<string>();
  const unreadableNames = new Set<string>();
  for (const path of new Set([...decrypted, ...decryptors.keys()])) {
    if (statAt(root, path)?.isFile()) texts.add(readHead(root, path));
    else {
      const bytes = await decryptors.get(path)?.();
      if (bytes) texts.add(headOf(bytes));
      else unreadableNames.add(nameOf(path));
    }
  }
  texts.delete("");
  const disclosuresIn = disclosuresOf([...texts], SHARE_OF_LINES);
  return (path) => {
    if (unreadableNames.has(nameOf(path))) return true;
    if (texts.size === 0) return false;
    const text = readHead(root, path);
    return texts.has(text) || disclosuresIn(text).length > 0;
  };
}

/** The committed version of a file to which the user has since added a credential. */
async function beforeCredential(root: string, file: TreeEntry, facts: GitFacts): Promise<Committed | undefined> {
  const sign = credentialSign(root, file, [file.path]);
  const version = sign && (await facts.committed.get(file.path)?.(file.path));
  if (!sign || !version || (await isAsCommitted(root, file, version))) return undefined;
  const before = headOf(await gitBytes(version.git, ["cat-file", "blob", version.id]));
  return credentialsIn(readHead(root, file.path), sign).some((value) => !before.includes(value)) ? version : undefined;
}

/** Files that a filter has decrypted, and credentials that no commit holds. What is committed travels with history. */
export async function findSecrets(checkout: Checkout, entries: readonly TreeEntry[]): Promise<Secret[]> {
  const { root, git } = checkout;
  const pace = pacer(git.signal);
  const files = entries.filter(({ stats }) => stats.isFile());
  const paths = files.map(({ path }) => path);
  const facts = await askRepositories(checkout, paths);
  const { encrypted, committed, hidden } = facts;
  const links = linksByTarget(root, entries);
  const namesOf = (path: string): string[] => [path, ...(links.get(path) ?? []).map((link) => link.path)];

  const secrets = new Map<string, Secret>();
  for (const file of files.filter(({ path }) => encrypted.has(path))) {
    const ciphertext = encrypted.get(file.path);
    if (ciphertext && (await isAsCommitted(root, file, ciphertext))) continue;
    secrets.set(file.path, { ...file, sign: "filter", names: namesOf(file.path), committed: ciphertext });
  }
  const decrypted = [...secrets.keys()];
  const mayHoldCredential = ({ path }: TreeEntry): boolean =>
    (hidden.has(path) || hasCredentialName(path)) && committed.has(path) && !encrypted.has(path);
  for (const file of files.filter(mayHoldCredential)) {
    const version = await beforeCredential(root, file, facts);
    if (version) secrets.set(file.path, { ...file, sign: "content", names: namesOf(file.path), committed: version });
  }
  const uncommitted = files.filter(({ path }) => !committed.has(path) && !encrypted.has(path));
  const isCopy = uncommitted.length > 0 ? await copyTest(root, decrypted, facts) : undefined;
  for (const file of uncommitted) {
    await pace();
    const [names, original] = [namesOf(file.path), originalOf(file.path)];
    const sign = secrets.has(original) ? "name" : credentialSign(root, file, [...names, original]);
    if (sign !== "name" && isCopy?.(file.path)) secrets.set(file.path, { ...file, sign: "filter", names });
    else if (sign) secrets.set(file.path, { ...file, sign, names });
  }
  const inodes = new Set([...secrets.values()].map(inodeOf));
  const hardLinks = uncommitted.filter((file) => file.stats.nlink > 1 && inodes.has(inodeOf(file)));
  for (const file of hardLinks) {
    if (!secrets.has(file.path)) secrets.set(file.path, { ...file, sign: "name", names: namesOf(file.path) });
  }
  return [...secrets.values()];
}

/** Writes the secrets that are committed as HEAD has them, and returns those. */
export async function writeCiphertexts(secrets: readonly Secret[], folder: string): Promise<TreeEntry[]> {
  const written: TreeEntry[] = [];
  for (const { path, stats, committed } of secrets) {
    if (!committed) continue;
    const file = onDisk(folder, path);
    const mode = committed.mode === MODE.executable ? 0o755 : 0o644;
    mkdirSync(onDisk(folder, parentOf(path)), { recursive: true });
    await pipeline(gitOutput(committed.git, ["cat-file", "blob", committed.id]), createWriteStream(file, { mode }));
    lutimesSync(file, stats.atime, new Date(Math.floor(stats.mtimeMs)));
    written.push({ path, stats });
  }
  return written;
}
