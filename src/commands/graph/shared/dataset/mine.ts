// Cases from a repository's history. The repository is only read, and its code runs only in sandboxes.
import { existsSync, realpathSync } from "node:fs";
import { chmod, mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import type { Flaw } from "../../../../api/verification.ts";
import { TangleError } from "../../../../base/errors.ts";
import { isRegular, MODE } from "../../../../workspace/git/objects.ts";
import { type Git, gitBytes } from "../../../../workspace/git/run.ts";
import { fillTestsSlot, withoutTestsSlot } from "../../../../workspace/protect/hidden-tests.ts";
import { type Commit, readHistory, type SplitCommit, splitCommit } from "../../../../workspace/source/commits.ts";
import { encodeName } from "../../../../workspace/tree/paths.ts";
import { withTempFolder } from "../../../../workspace/tree/remove.ts";
import type { Finding } from "../../../shared/passed-over.ts";
import { type CaseRunner, findFlaw } from "./check.ts";
import { type Dataset, type DatasetFile, FILES, openDataset, readCase, type Split } from "./read.ts";

export interface Mining {
  folder: string;
  from: string;
  ref: string;
  /** How many commits to look at. */
  limit: number;
  settings: Pick<DatasetFile, "test" | "setup" | "timeoutMs">;
}

const asJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;
/** By the commit alone, so that mining more never moves a case. */
const splitOf = ({ id }: Commit): Split => (Number.parseInt(id.slice(0, 8), 16) % 3 === 0 ? "test" : "train");

async function openOrStart({ folder, from, settings }: Mining): Promise<Dataset> {
  const path = join(folder, FILES.dataset);
  const wanted = { ...settings, test: withoutTestsSlot(settings.test), repository: realpathSync(from) };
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

async function writeCase(git: Git, split: SplitCommit, test: string, folder: string): Promise<void> {
  const hidden: string[] = [];
  for (const { path, after } of split.tests) {
    // A made-up tree can hold such a path, though git never checks one out.
    if (!isRegular(after) || path.split("/").includes("..")) continue;
    const file = join(folder, FILES.hidden, path);
    await Bun.write(file, await gitBytes(git, ["cat-file", "blob", after.id]));
    if (after.mode === MODE.executable) await chmod(file, 0o755);
    hidden.push(path);
  }
  const grade = fillTestsSlot(test, hidden);
  await Bun.write(
    join(folder, FILES.case),
    asJson({ commit: split.parent, grade: grade === test ? undefined : grade }),
  );
  await Bun.write(join(folder, FILES.issue), `${split.message || "Fix the bug."}\n`);
  await Bun.write(join(folder, FILES.fix), encodeName(split.solution));
}

/** Yields each commit as it is kept or dropped. One that is a case already is not tried again. */
export async function* mine(runner: CaseRunner, mining: Mining): AsyncGenerator<Finding> {
  const { git, prefix, commits } = await readHistory(mining.from, mining.ref, mining.limit, runner.client.signal);
  if (prefix) throw new TangleError("SOURCE_INVALID", `${mining.from} is not the top of a git repository`);
  const dataset = await openOrStart(mining);

  async function keep(commit: Commit, id: string): Promise<Flaw | undefined> {
    const split = await splitCommit(git, commit);
    if (typeof split === "string") return { reason: split };
    const home = join(dataset.folder, splitOf(commit));
    if (existsSync(join(home, id))) return undefined;
    return withTempFolder(dataset.folder, async (temp) => {
      const draft = join(temp, id);
      await writeCase(git, split, mining.settings.test, draft);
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
