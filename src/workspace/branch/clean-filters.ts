// Stores a branch's files as `git add` would: through the user's clean filters, with their line endings and modes.
// The filters run in the user's own repository and with their config. The objects that they make go to ours.
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { filtersOf, mayEncrypt, readFilterSettings } from "../git/filters.ts";
import { type Edits, editIndex, isRegular, MODE, type Version } from "../git/objects.ts";
import { type FoundRepository, type Repository, writeGitFile } from "../git/repository.ts";
import { type Git, GitError, gitOutput, runGit } from "../git/run.ts";
import { convertsLineEndings, describeRepository } from "../source/repository.ts";
import { askRepositories } from "../source/secrets.ts";
import { nameOf, namePaths } from "../tree/paths.ts";

interface CleanRequest {
  /** Our temporary repository. */
  git: Repository;
  repository: FoundRepository;
  /** The commit that the branch starts from, and its tree. */
  origin: string;
  committed: Map<string, Version>;
  /** The files that the sandbox began with. */
  inBase: Map<string, Version>;
  /** Every path that will be asked about. */
  paths: string[];
}

/** A blob, and the path that it is stored at. */
export interface PathBlob {
  path: string;
  id: string;
}

interface Cleaner {
  clean(edits: Edits): Promise<Edits>;
  /** Whether the user keeps this path encrypted. */
  isEncrypted(path: string): boolean;
  /** What `clean` has been given so far, by what became of it. */
  encrypted: PathBlob[];
  unencrypted: PathBlob[];
}

/** Set when a hook or an alias runs us, and then about another repository or index. */
const REPOSITORY_VARIABLE = /^GIT_(INDEX_FILE|COMMON_DIR|PREFIX|NAMESPACE|\w*OBJECT_DIRECTOR(Y|IES)|\w+_PATHSPECS)$/;

/** A filter may need anything of the user's shell, such as a key's variable or an agent's socket. */
export const shellEnv = (): CallerEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLE.test(name)));

/** The filters that the attribute files of a commit, with these edits, give the paths. */
async function filtersInTree(git: Git, commit: string, edits: Edits, paths: string[]): Promise<Map<string, string>> {
  await runGit(git, ["read-tree", commit]);
  await editIndex(git, edits, commit);
  return filtersOf(git, paths, ["--cached"]);
}

async function hasCarriageReturn(git: Git, id: string): Promise<boolean> {
  for await (const bytes of gitOutput(git, ["cat-file", "blob", id]))
    if (Buffer.from(bytes).includes("\r\n")) return true;
  return false;
}

function filterFailed(path: string, name: string, cause: string): TangleError {
  const what = `No branch was made: the ${name} filter could not store ${namePaths([path])}`;
  const nextStep = "Install or unlock the filter so that `git add` works on that file, or apply without --branch.";
  return new TangleError("INVALID_STATE", what, { cause, nextStep, details: { files: [path] } });
}

export async function createCleaner(request: CleanRequest): Promise<Cleaner> {
  const { git, repository, origin, committed, inBase, paths } = request;
  const user = { ...repository.git, caller: shellEnv() };
  const [described, configured, inCheckout, inOrigin, inAnyRepository] = await Promise.all([
    describeRepository(repository, user.caller),
    readFilterSettings(user),
    filtersOf(user, paths),
    filtersInTree(git, origin, new Map(), paths),
    askRepositories({ root: user.workTree, git: user, prefix: "" }, paths),
  ]);
  const encrypts = (name: string | undefined): boolean => name !== undefined && mayEncrypt(name, configured);
  const isEncrypted = (path: string): boolean => inAnyRepository.encrypted.has(path) || encrypts(inOrigin.get(path));
  const ciphertexts = new Set(paths.filter(isEncrypted).map((path) => committed.get(path)?.id));
  const cleaned = new Map<string, string>();
  const seen = { encrypted: [] as PathBlob[], unencrypted: [] as PathBlob[] };

  function convert({ path, id }: PathBlob, flags: string[] = []): Promise<string> {
    const intoOurs = { ...user, env: { GIT_OBJECT_DIRECTORY: join(git.gitDir, "objects") } };
    const args = [...flags, "hash-object", "-w", "--stdin", `--path=${path}`];
    return runGit(intoOurs, args, gitOutput(git, ["cat-file", "blob", id]));
  }

  /** A capture has only followed the project's own attributes. Git leaves CRLF alone in a file that was committed with it. */
  async function withLineEndings(file: PathBlob): Promise<string> {
    const isConverted = convertsLineEndings(described) || described.attributes;
    if (!isConverted || !file.path.isWellFormed()) return file.id;
    const earlier = committed.get(file.path);
    if (isRegular(earlier) && (await hasCarriageReturn(git, earlier.id))) return file.id;
    return convert(file);
  }

  /** Where the disk keeps no modes, only the agent's own `chmod` counts. */
  function modeOf(path: string, { mode }: Version): string {
    if (described.settings?.filemode !== "false" || inBase.get(path)?.mode !== mode) return mode;
    return isRegular(committed.get(path)) ? (committed.get(path)?.mode ?? mode) : MODE.file;
  }

  async function runFilter({ path, id }: PathBlob, name: string): Promise<string> {
    if (!configured.has(name))
      throw filterFailed(path, name, "It is not set up in this repository, which may be locked.");
    // Git goes on with the plain text when a filter that is not required fails.
    const flags = encrypts(name) ? ["-c", `filter.${name}.required=true`] : [];
    if (inCheckout.get(path) !== name) {
      writeGitFile(git.gitDir, "forced-attributes", [`* filter=${name}`]);
      flags.push("-c", `core.attributesFile=${join(git.gitDir, "forced-attributes")}`);
    }
    return convert({ path, id }, flags).catch((thrown: unknown) => {
      throw thrown instanceof GitError ? filterFailed(path, name, thrown.stderr) : thrown;
    });
  }

  async function store(file: PathBlob, name: string | undefined): Promise<string> {
    const id = name ? await runFilter(file, name) : await withLineEndings(file);
    const isUsersChoice = name === inCheckout.get(file.path) || name === inOrigin.get(file.path);
    if (encrypts(name) && isUsersChoice) seen.encrypted.push(file);
    // A filter that the agent chose is judged by what comes out of it.
    else seen.unencrypted.push(encrypts(name) ? { ...file, id } : file);
    return id;
  }

  async function clean(edits: Edits): Promise<Edits> {
    const editsAttributes = [...edits.keys()].some((path) => nameOf(path) === ".gitattributes");
    const inCommit = editsAttributes ? await filtersInTree(git, origin, edits, [...edits.keys()]) : undefined;
    const stored = new Map(edits);
    for (const [path, version] of edits) {
      if (version?.mode === MODE.link) seen.unencrypted.push({ path, id: version.id });
      if (!isRegular(version)) continue;
      // The agent's attributes can give a path one of the user's filters, but never take one away.
      const names = [inCheckout.get(path), inOrigin.get(path), inCommit?.get(path)];
      const name = names.find(encrypts) ?? names.find((one) => one && configured.has(one));
      // A ciphertext that was only moved must not be encrypted twice.
      if (encrypts(name) && ciphertexts.has(version.id)) continue;
      const key = [path, version.id, name].join("\0");
      const id = cleaned.get(key) ?? (await store({ path, id: version.id }, name));
      cleaned.set(key, id);
      stored.set(path, { mode: modeOf(path, version), id });
    }
    return stored;
  }

  return { clean, isEncrypted, ...seen };
}
