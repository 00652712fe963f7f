// Refuses a branch on which the agent has copied a decrypted file's text, or an included credential, to a place where
// no filter encrypts it.
import { readFileSync } from "node:fs";
import { TangleError } from "../../base/errors.ts";
import type { Commit } from "../git/commits.ts";
import { type Edits, isRegular, MODE, readTexts, type Version } from "../git/objects.ts";
import { asLines, type Git, linesOf, runGit } from "../git/run.ts";
import { credentialSign, credentialsIn, disclosuresOf, isDistinctive, readHead } from "../source/credentials.ts";
import type { Secret } from "../source/secrets.ts";
import { decodeName, namePaths, onDisk } from "../tree/paths.ts";
import { statAt } from "../tree/walk.ts";
import type { PathBlob } from "./clean-filters.ts";

interface Branch {
  /** The top of the user's repository. */
  root: string;
  /** The files that the sandbox began with in plain text. */
  decrypted: Edits;
  /** The credentials that `--include` brought. */
  credentials: Secret[];
  encrypted: PathBlob[];
  unencrypted: PathBlob[];
  committed: Map<string, Version>;
  commits: Commit[];
}

/** A bigger file is known only by its id. */
const MAX_TEXT_BYTES = 2 * 1024 * 1024;
const TEXTS_AT_ONCE = 100;

/** The text of each object that is here and not too big. */
async function* textsOf(git: Git, ids: readonly string[]): AsyncGenerator<[id: string, text: string]> {
  const sizes = linesOf(await runGit(git, ["cat-file", "--batch-check=%(objectsize)"], asLines(ids)));
  const readable = ids.filter((_, at) => /^\d+$/.test(sizes[at] ?? "") && Number(sizes[at]) <= MAX_TEXT_BYTES);
  for (let start = 0; start < readable.length; start += TEXTS_AT_ONCE) {
    const versions = readable.slice(start, start + TEXTS_AT_ONCE).map((id) => ({ mode: MODE.file, id }));
    const texts = await readTexts(git, versions);
    for (const [at, { id }] of versions.entries()) yield [id, texts[at] ?? ""];
  }
}

function textOnDisk(root: string, path: string): string {
  const stats = statAt(root, path);
  return stats?.isFile() && stats.size <= MAX_TEXT_BYTES ? decodeName(readFileSync(onDisk(root, path))) : "";
}

/** A file of credentials shares most lines with its template, so only its secret values and a whole copy count. */
async function credentialDisclosures(
  git: Git,
  { root, credentials, committed }: Branch,
): Promise<(text: string) => string[]> {
  const committedVersions = credentials.map(({ path }) => committed.get(path));
  const published = await readTexts(git, committedVersions);
  const values = credentials.flatMap((file, at) => {
    const sign = credentialSign(root, file, file.names) ?? "name";
    const found = credentialsIn(readHead(root, file.path), sign);
    return found.filter((value) => isDistinctive(value) && !published[at]?.includes(value));
  });
  const wholeFiles = credentials.map(({ path }) => textOnDisk(root, path).trim()).filter(isDistinctive);
  const parts = [...new Set([...values, ...wholeFiles])];
  return (text) => parts.filter((part) => text.includes(part));
}

export async function refusePlainText(git: Git, branch: Branch): Promise<void> {
  const { root, decrypted, encrypted, unencrypted, committed, commits } = branch;
  const originals = [...decrypted].flatMap(([path, version]) => (isRegular(version) ? [{ path, id: version.id }] : []));
  if (originals.length === 0 && branch.credentials.length === 0) return;
  const secretIds = new Set([...originals, ...encrypted.filter(({ path }) => decrypted.has(path))].map(({ id }) => id));
  // The changes bring only the files that they touch, so the rest is read where it came from.
  const secrets = originals.map(({ path }) => textOnDisk(root, path));
  for await (const [id, text] of textsOf(git, [...secretIds])) {
    // Any two empty files have the same id.
    if (text) secrets.push(text);
    else secretIds.delete(id);
  }

  const earlierIdOf = (path: string): string[] =>
    isRegular(committed.get(path)) ? [committed.get(path)?.id ?? ""] : [];
  const ids = new Set([
    ...unencrypted.flatMap(({ path, id }) => [id, ...earlierIdOf(path)]),
    ...commits.map(({ id }) => id),
  ]);
  const [ofDecrypted, ofCredentials] = [disclosuresOf(secrets, 0.5), await credentialDisclosures(git, branch)];
  const disclosed = new Map<string, string[]>();
  for await (const [id, text] of textsOf(git, [...ids]))
    disclosed.set(id, [...ofDecrypted(text), ...ofCredentials(text)]);

  const committedIds = new Set([...committed.values()].map(({ id }) => id));
  const leaks = ({ path, id }: PathBlob): boolean => {
    if (committedIds.has(id)) return false;
    const alreadyThere = earlierIdOf(path).flatMap((earlier) => disclosed.get(earlier) ?? []);
    return secretIds.has(id) || (disclosed.get(id) ?? []).some((part) => !alreadyThere.includes(part));
  };
  const files = [...new Set(unencrypted.filter(leaks).map(({ path }) => path))];
  const messages = commits.filter(({ id }) => disclosed.get(id)?.length);
  const places = [...files, ...messages.map(({ id }) => `the message of commit ${id.slice(0, 12)}`)];
  if (places.length === 0) return;
  throw new TangleError("UNSAFE_CHANGE", `No branch was made, because of ${namePaths(places)}`, {
    cause: "A credential, or text from a file that git keeps encrypted, would be committed there in the clear.",
    nextStep: "Take it out of the sandbox's files and commits, give that path the filter, or apply without --branch.",
    details: { files },
  });
}
