// A repository's commits, each split into its tests and its fix. The repository is only read.
import { existsSync, realpathSync } from "node:fs";
import { TangleError } from "../../base/errors.ts";
import { diffTrees, isRegular, type PathChange } from "../git/objects.ts";
import { findRepository, resolveCommit } from "../git/repository.ts";
import { type Git, gitBytes, linesOf, runGit } from "../git/run.ts";
import { decodeName } from "../tree/paths.ts";
import { isRunnerConfig, isTestFile } from "../tree/test-files.ts";

/** Nobody could write a larger change from its message. */
const MAX_FILES = 200;
const MAX_PATCH_BYTES = 4 * 1024 * 1024;

export interface Commit {
  id: string;
  parents: string[];
  subject: string;
}

export interface History {
  git: Git;
  /** Where the folder lies in its repository: "" or ending in "/". */
  prefix: string;
  /** Newest first. Of a subfolder, those that touch it. */
  commits: Commit[];
}

export interface SplitCommit {
  parent: string;
  message: string;
  tests: PathChange[];
  testPatch: string;
  solution: string;
}

export async function readHistory(folder: string, ref: string, limit: number, signal?: AbortSignal): Promise<History> {
  const found = existsSync(folder) ? await findRepository(realpathSync(folder), signal) : undefined;
  if (!found) throw new TangleError("SOURCE_INVALID", `${folder} is not in a git repository`);
  const { git, prefix } = found;
  const tip = await resolveCommit(git, ref);
  if (!tip) throw new TangleError("SOURCE_INVALID", `${folder} has no commit ${ref}`);
  const log = await runGit(git, [
    "rev-list",
    `--max-count=${limit}`,
    "--format=%H %P%x00%s",
    tip,
    "--",
    ...(prefix ? [prefix] : []),
  ]);
  const commits = linesOf(log).flatMap((line) => {
    const [ids = "", subject] = line.split("\0");
    const [id = "", ...parents] = ids.trim().split(" ");
    return subject === undefined ? [] : { id, parents, subject };
  });
  return { git, prefix, commits };
}

const isForTests = ({ path }: PathChange): boolean => isTestFile(path) || isRunnerConfig(path);

/** Or the reason why it cannot be a task. */
export async function splitCommit(git: Git, { id, parents: [parent, merged] }: Commit): Promise<SplitCommit | string> {
  if (!parent || merged) return parent ? "it is a merge" : "it has no parent here";
  const changes = await diffTrees(git, parent, id);
  if (!changes.some(({ path, after }) => isTestFile(path) && isRegular(after))) return "it adds or edits no test";
  if (changes.every(isForTests)) return "it changes only tests";
  if (changes.length > MAX_FILES) return "it is too large";
  const patchOf = (some: PathChange[]): Promise<Buffer> =>
    gitBytes(git, ["diff-tree", "-p", "--binary", parent, id, "--", ...some.map(({ path }) => path)]);
  const tests = changes.filter(isForTests);
  const [testPatch, solution] = [await patchOf(tests), await patchOf(changes.filter((change) => !isForTests(change)))];
  if (testPatch.length + solution.length > MAX_PATCH_BYTES) return "it is too large";
  const message = await runGit(git, ["log", "--max-count=1", "--no-show-signature", "--format=%B", id, "--"]);
  return { parent, message: message.trim(), tests, testPatch: decodeName(testPatch), solution: decodeName(solution) };
}
