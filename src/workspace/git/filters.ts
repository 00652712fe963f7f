// Git's clean and smudge filters: which one a path has, and whether it may hide something.
import { tmpdir } from "node:os";
import { join } from "node:path";
import { withTempFolder } from "../tree/remove.ts";
import { withEnv, withIndex, writeGitFile } from "./repository.ts";
import { asFields, type Git, gitBytes, gitFields, ignoreGitError, runGit } from "./run.ts";

/** What the config says of each filter, by its name: its commands, and whether it is required. */
export type FilterSettings = Map<string, string[]>;

const ENCRYPTS = /crypt|secret|sops|vault|strongbox|gpg|openssl|\bage\b/i;
/** Large-file stores, notebook cleaners and formatters. */
const HIDES_NOTHING =
  /\b(lfs|annex|git[- ](fat|media)|nbstripout\w*|nb[-_]clean|nbconvert|nbdev\w*|jupytext|clang-format|gofmt|prettier|dos2unix)\b/;

/** The filter of each path that has one. With `--cached`, only the index's attribute files are read. */
export async function filtersOf(
  git: Git,
  paths: readonly string[],
  flags: string[] = [],
): Promise<Map<string, string>> {
  const filters = new Map<string, string>();
  if (paths.length === 0) return filters;
  // Git would otherwise flush its output after every path.
  const buffered = withEnv(git, { GIT_FLUSH: "0" });
  const fields = await gitFields(buffered, ["check-attr", ...flags, "-z", "--stdin", "--all"], asFields(paths));
  for (let at = 0; at < fields.length; at += 3) {
    const [path, attribute, name] = [fields[at] ?? "", fields[at + 1], fields[at + 2] ?? ""];
    if (attribute === "filter" && name !== "set" && name !== "unset") filters.set(path, name);
  }
  return filters;
}

export async function readFilterSettings(git: Git): Promise<FilterSettings> {
  const query = ["config", "-z", "--get-regexp", String.raw`^filter\..+\.(clean|smudge|process|required)$`];
  const settings: FilterSettings = new Map();
  for (const setting of (await gitFields(git, query).catch(ignoreGitError)) ?? []) {
    const [, name, value] = /^filter\.([^\n]+)\.\w+\n(.+)$/s.exec(setting) ?? [];
    if (name && value) settings.set(name, [...(settings.get(name) ?? []), value]);
  }
  return settings;
}

/** A filter that we do not know counts as encrypting. One that is not configured has only its name to go by. */
export function mayEncrypt(name: string, configured: FilterSettings): boolean {
  const values = configured.get(name);
  if (!values) return ENCRYPTS.test(name);
  // The folders that lead to a program say nothing about it.
  const words = [name, ...values].join(" ").replace(/\S*\//g, "");
  return ENCRYPTS.test(words) || !HIDES_NOTHING.test(words);
}

/** The filter of each path that has one that may encrypt it. */
export const encrypting = (filters: Map<string, string>, configured: FilterSettings): Map<string, string> => {
  const names = new Set([...new Set(filters.values())].filter((name) => mayEncrypt(name, configured)));
  return new Map([...filters].filter(([, name]) => names.has(name)));
};

/** The filters that HEAD's attribute files give the paths, whatever has become of those files since. */
export function filtersInHead(git: Git, paths: readonly string[]): Promise<Map<string, string>> {
  return withTempFolder(tmpdir(), async (temp) => {
    const withOurIndex = withIndex(git, join(temp, "index"));
    // A split index would be written to the user's repository.
    await runGit(withOurIndex, ["-c", "core.splitIndex=false", "read-tree", "HEAD"]);
    return filtersOf(withOurIndex, paths, ["--cached"]);
  });
}

/** A blob as the filter would check it out. Undefined if the filter fails. */
export function smudge(git: Git, filter: string, path: string, id: string): Promise<Buffer | undefined> {
  return withTempFolder(tmpdir(), (temp) => {
    writeGitFile(temp, "attributes", [`* filter=${filter}`]);
    const settings = ["-c", `core.attributesFile=${join(temp, "attributes")}`, "-c", `filter.${filter}.required=true`];
    return gitBytes(git, [...settings, "cat-file", "--filters", `--path=${path}`, id]).catch(ignoreGitError);
  });
}
