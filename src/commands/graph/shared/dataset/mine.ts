// Cases from a repository's history. The repository is only read, and its code runs only in sandboxes.
import { existsSync, realpathSync } from "node:fs";
import { chmod, mkdir, rename, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { TangleError } from "../../../../base/errors.ts";
import { shellJoin } from "../../../../base/shell.ts";
import { diffTrees, isRegular, MODE, type PathChange } from "../../../../workspace/git/objects.ts";
import { findRepository, resolveCommit } from "../../../../workspace/git/repository.ts";
import { type Git, gitBytes, gitOutput, linesOf, runGit } from "../../../../workspace/git/run.ts";
import { withTempFolder } from "../../../../workspace/tree/remove.ts";
import { isRunnerConfig, isTestFile } from "../../../../workspace/tree/test-files.ts";
import { type CaseRunner, type Finding, type Flaw, findFlaw } from "./check.ts";
import { type Dataset, type DatasetFile, FILES, openDataset, readCase, type Split } from "./read.ts";

/** In the test command, it stands for the test files that a commit changed. */
const TESTS_SLOT = "{tests}";

export interface Mining {
  folder: string;
  from: string;
  ref: string;
  /** How many commits to look at. */
  limit: number;
  settings: Pick<DatasetFile, "test" | "setup" | "timeoutMs">;
}

interface Commit {
  id: string;
  parents: string[];
  subject: string;
}

const asJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;
const isForTests = ({ path }: PathChange): boolean => isTestFile(path) || isRunnerConfig(path);
/** By the commit alone, so that mining more never moves a case. */
const splitOf = ({ id }: Commit): Split => (Number.parseInt(id.slice(0, 8), 16) % 3 === 0 ? "test" : "train");

async function openHistory(mining: Mining, signal?: AbortSignal): Promise<{ git: Git; commits: Commit[] }> {
  const { from, ref, limit } = mining;
  const found = existsSync(from) ? await findRepository(realpathSync(from), signal) : undefined;
  if (!found || found.prefix) throw new TangleError("SOURCE_INVALID", `${from} is not the top of a git repository`);
  const tip = await resolveCommit(found.git, ref);
  if (!tip) throw new TangleError("SOURCE_INVALID", `${from} has no commit ${ref}`);
  const log = await runGit(found.git, ["rev-list", `--max-count=${limit}`, "--format=%H %P%x00%s", tip, "--"]);
  const commits = linesOf(log).flatMap((line) => {
    const [ids = "", subject] = line.split("\0");
    const [id = "", ...parents] = ids.trim().split(" ");
    return subject === undefined ? [] : { id, parents, subject };
  });
  return { git: found.git, commits };
}

async function openOrStart({ folder, from, settings }: Mining): Promise<Dataset> {
  const path = join(folder, FILES.dataset);
  const wanted = { ...settings, test: settings.test.replaceAll(TESTS_SLOT, "").trim(), repository: realpathSync(from) };
  if (!existsSync(path)) await Bun.write(path, asJson(wanted));
  const dataset = await openDataset(folder);
  const { describe, ...present } = dataset.settings;
  if (Bun.deepEquals(present, wanted)) return dataset;
  if (!existsSync(join(folder, "train")) && !existsSync(join(folder, "test"))) {
    await Bun.write(path, asJson(wanted));
    return openDataset(folder);
  }
  throw new TangleError("CONFLICT", `${folder} has cases that were made with other settings`, {
    nextStep: `Mine into a new folder, or give the flags that match ${path}.`,
  });
}

async function writeCase(git: Git, commit: Commit, changes: PathChange[], test: string, folder: string): Promise<void> {
  const [base = ""] = commit.parents;
  const hidden: string[] = [];
  for (const { path, after } of changes.filter(isForTests)) {
    // A made-up tree can hold such a path, though git never checks one out.
    if (!isRegular(after) || path.split("/").includes("..")) continue;
    const file = join(folder, FILES.hidden, path);
    await Bun.write(file, await gitBytes(git, ["cat-file", "blob", after.id]));
    if (after.mode === MODE.executable) await chmod(file, 0o755);
    hidden.push(path);
  }
  // Fixtures and helpers are not run, where a name tells them from tests.
  const named = hidden.filter((path) => isTestFile(basename(path)));
  const files = shellJoin((named.length > 0 ? named : hidden).map((path) => `./${path}`));
  const grade = test.includes(TESTS_SLOT) ? test.replaceAll(TESTS_SLOT, () => files) : undefined;
  await Bun.write(join(folder, FILES.case), asJson({ commit: base, grade }));
  const message = await runGit(git, ["log", "--max-count=1", "--no-show-signature", "--format=%B", commit.id, "--"]);
  await Bun.write(join(folder, FILES.issue), `${message.trim() || "Fix the bug."}\n`);
  const fixed = changes.filter((change) => !isForTests(change)).map(({ path }) => path);
  const patch = gitOutput(git, ["diff-tree", "-p", "--binary", base, commit.id, "--", ...fixed]);
  await writeFile(join(folder, FILES.fix), patch);
}

/** Yields each commit as it is kept or dropped. One that is a case already is not tried again. */
export async function* mine(runner: CaseRunner, mining: Mining): AsyncGenerator<Finding> {
  const { git, commits } = await openHistory(mining, runner.client.signal);
  const dataset = await openOrStart(mining);

  async function keep(commit: Commit, id: string): Promise<Flaw | undefined> {
    const [parent, merged] = commit.parents;
    if (!parent || merged) return { reason: parent ? "it is a merge" : "it has no parent here" };
    const changes = await diffTrees(git, parent, commit.id);
    if (!changes.some(({ path, after }) => isTestFile(path) && isRegular(after)))
      return { reason: "it adds or edits no test" };
    if (changes.every(isForTests)) return { reason: "it changes only tests" };
    const home = join(dataset.folder, splitOf(commit));
    if (existsSync(join(home, id))) return undefined;
    return withTempFolder(dataset.folder, async (temp) => {
      const draft = join(temp, id);
      await writeCase(git, commit, changes, mining.settings.test, draft);
      const flaw = await findFlaw(runner, await readCase(dataset, draft));
      if (flaw) return flaw;
      await mkdir(home, { recursive: true });
      await rename(draft, join(home, id));
      return undefined;
    });
  }

  for (const commit of commits) {
    const id = commit.id.slice(0, 12);
    const flaw = await keep(commit, id);
    yield { id, subject: commit.subject, ...(flaw ? { flaw } : { split: splitOf(commit) }) };
  }
}
