// Keeps a decrypted file's text off a branch when the agent has moved or copied it to where no filter encrypts it.
import { readFileSync } from "node:fs";
import { TangleError } from "../../contract/errors.ts";
import type { Commit } from "../../contract/git/commits.ts";
import { type Edits, isRegular, MODE, readTexts, type Version } from "../../contract/git/objects.ts";
import { asLines, type Git, linesOf, runGit } from "../../contract/git/run.ts";
import { secretValuesIn } from "../../contract/source/credentials.ts";
import { decodeName, namePaths, onDisk } from "../../contract/tree/paths.ts";
import { statAt } from "../../contract/tree/walk.ts";
import type { FileVersion } from "./clean-filters.ts";

interface Branch {
  /** The top of the user's repository. */
  root: string;
  /** The files that the sandbox began with in plain text. */
  decrypted: Edits;
  encrypted: FileVersion[];
  unencrypted: FileVersion[];
  committed: Map<string, Version>;
  commits: Commit[];
}

/** A bigger file is known only by its id. */
const MAX_TEXT_BYTES = 2 * 1024 * 1024;
const TEXTS_AT_ONCE = 100;
/** Shorter lines and values turn up by chance. */
const MIN_CHARS = 8;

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

const longLinesOf = (text: string): Set<string> =>
  new Set(
    text
      .split("\n")
      .map((line) => line.trim())
      .filter((line) => line.length >= MIN_CHARS),
  );

/** A test for what a text gives away of the secrets: their passwords and tokens, and their lines if it has half. */
function disclosuresOf(secrets: readonly string[]): (text: string) => string[] {
  const values = secrets.flatMap(secretValuesIn).filter((value) => value.length >= MIN_CHARS && /[^a-z]/.test(value));
  const linesOfSecrets = secrets.map(longLinesOf);
  return (text) => {
    const lines = longLinesOf(text);
    const copied = linesOfSecrets.flatMap((secret) => {
      const shared = secret.intersection(lines);
      return shared.size * 2 >= secret.size ? [...shared] : [];
    });
    return [...copied, ...values.filter((value) => text.includes(value))];
  };
}

export async function refusePlainText(git: Git, branch: Branch): Promise<void> {
  const { root, decrypted, encrypted, unencrypted, committed, commits } = branch;
  const originals = [...decrypted].flatMap(([path, version]) => (isRegular(version) ? [{ path, id: version.id }] : []));
  if (originals.length === 0) return;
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
  const disclosuresIn = disclosuresOf(secrets);
  const disclosed = new Map<string, string[]>();
  for await (const [id, text] of textsOf(git, [...ids])) disclosed.set(id, disclosuresIn(text));

  const committedIds = new Set([...committed.values()].map(({ id }) => id));
  const leaks = ({ path, id }: FileVersion): boolean => {
    if (committedIds.has(id)) return false;
    const alreadyThere = earlierIdOf(path).flatMap((earlier) => disclosed.get(earlier) ?? []);
    return secretIds.has(id) || (disclosed.get(id) ?? []).some((part) => !alreadyThere.includes(part));
  };
  const files = [...new Set(unencrypted.filter(leaks).map(({ path }) => path))];
  const messages = commits.filter(({ id }) => disclosed.get(id)?.length);
  const places = [...files, ...messages.map(({ id }) => `the message of commit ${id.slice(0, 12)}`)];
  if (places.length === 0) return;
  throw new TangleError("UNSAFE_CHANGE", `No branch was made, because of ${namePaths(places)}`, {
    cause: "Text from a file that git keeps encrypted would be committed there in the clear.",
    nextStep: "Take it out of the sandbox's files and commits, give that path the filter, or apply without --branch.",
    details: { files },
  });
}
