// A dataset's folder, as docs/graph-improve.md describes it, and the dataset that comes in the binary.

import { appendFileSync, existsSync, readlinkSync } from "node:fs";
import { rename } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import * as v from "valibot";
import { BATCH_ID } from "../../../../api/batch/names.ts";
import type { Unsealing } from "../../../../api/batch/result.ts";
import { Command, TimeoutMs } from "../../../../api/sandbox.ts";
import { messageOf, TangleError } from "../../../../base/errors.ts";
import { tangleHome } from "../../../../base/local-engine.ts";
import { LIMITS } from "../../../../base/names.ts";
import { Text, validate } from "../../../../base/validate.ts";
import { parseUserJson, readUserJson, readUserText, resolveUserPath } from "../../../../formats/user-file.ts";
import { type Case, digestOf } from "../../../../graph/measurement.ts";
import { isObjectId } from "../../../../workspace/git/repository.ts";
import { withTempFolder } from "../../../../workspace/tree/remove.ts";
import { namesIn, statAt, walkTree } from "../../../../workspace/tree/walk.ts";
import { packedIssues } from "./packed.ts";

export const SHIPPED_DATASET = "js-issues";

/** Unpacks it once for each version, and returns the folder. */
async function unpackShipped(): Promise<string> {
  const packed = await packedIssues();
  const folder = join(tangleHome(), "datasets", SHIPPED_DATASET, Bun.hash(packed).toString(36));
  if (existsSync(folder)) return folder;
  const json = Buffer.from(Bun.gunzipSync(Buffer.from(packed, "base64"))).toString();
  const files: Record<string, string> = JSON.parse(json);
  await withTempFolder(dirname(folder), async (draft) => {
    for (const [path, text] of Object.entries(files)) await Bun.write(join(draft, path), text);
    // Another command may have got there first.
    await rename(draft, folder).catch((thrown) => existsSync(folder) || Promise.reject(thrown));
  });
  return folder;
}

export const SPLITS = ["train", "test"] as const;
export type Split = (typeof SPLITS)[number];

export const FILES = {
  dataset: "dataset.json",
  unsealLog: "unsealed.jsonl",
  case: "case.json",
  issue: "issue.md",
  base: "base",
  hidden: "hidden",
  fix: "fix.patch",
} as const;

const DatasetFile = v.strictObject({
  describe: v.optional(Text),
  test: Command,
  grade: v.optional(Command),
  setup: v.optional(Command),
  timeoutMs: v.optional(TimeoutMs),
  repository: v.optional(Text),
});
export type DatasetFile = v.InferOutput<typeof DatasetFile>;

const CaseFile = v.strictObject({
  ...v.partial(DatasetFile).entries,
  commit: v.optional(v.custom<string>(isObjectId, "must be a commit's full id")),
});

export interface Dataset {
  name: string;
  folder: string;
  unsealLog: string;
  settings: DatasetFile;
}

const readSettings = async <Settings>(schema: v.GenericSchema<unknown, Settings>, path: string): Promise<Settings> =>
  validate(schema, await readUserJson(path), "FILE_INVALID", `${path} is not valid`);

/** A folder, else the dataset in the binary. */
export async function openDataset(nameOrFolder: string): Promise<Dataset> {
  const named = resolveUserPath(nameOrFolder);
  const isFolder = existsSync(join(named, FILES.dataset));
  if (!isFolder && nameOrFolder !== SHIPPED_DATASET) {
    throw new TangleError("FILE_INVALID", `There is no dataset at ${named}`, {
      cause: `it has no ${FILES.dataset}`,
      nextStep: `Use ${SHIPPED_DATASET}, or mine one from your history.`,
      fix: "tangle graph dataset --help",
    });
  }
  const folder = isFolder ? named : await unpackShipped();
  return {
    name: basename(named),
    folder,
    // The shipped dataset's log outlives its versions.
    unsealLog: join(isFolder ? folder : dirname(folder), FILES.unsealLog),
    settings: await readSettings(DatasetFile, join(folder, FILES.dataset)),
  };
}

/** A hash of each file, by its path. */
async function contentsOf(root: string): Promise<Map<string, string>> {
  const contents = new Map<string, string>();
  for await (const { path, stats } of walkTree(root)) {
    const file = join(root, path);
    if (stats.isSymbolicLink()) contents.set(path, readlinkSync(file));
    else if (stats.isFile()) contents.set(path, Bun.SHA256.hash(await Bun.file(file).bytes(), "hex"));
  }
  return contents;
}

export async function readCase(dataset: Pick<Dataset, "folder" | "settings">, folder: string): Promise<Case> {
  function refuse(cause: string): never {
    throw new TangleError("FILE_INVALID", `${folder} is not a case`, { cause });
  }
  const id = basename(folder);
  if (!BATCH_ID.pattern.test(id)) refuse(`its name must be ${BATCH_ID.expected}`);
  const ownFile = join(folder, FILES.case);
  const own = existsSync(ownFile) ? await readSettings(CaseFile, ownFile) : {};
  const { test = "", grade = test, setup, timeoutMs, repository, commit } = { ...dataset.settings, ...own };
  const issue = (await readUserText(join(folder, FILES.issue), LIMITS.promptBytes / 2)).trim();
  if (!issue) refuse(`its ${FILES.issue} is empty`);
  const base = await contentsOf(join(folder, FILES.base));
  const hidden = await contentsOf(join(folder, FILES.hidden));
  if (hidden.size === 0) refuse(`it has no tests in ${FILES.hidden}/`);
  if (base.size > 0 === Boolean(commit)) refuse(`it needs either files in ${FILES.base}/ or a commit in ${FILES.case}`);
  if (commit && !repository) refuse(`it has a commit, but ${FILES.dataset} has no repository`);

  const url = repository && (/^[^/]*:/.test(repository) ? repository : resolve(dataset.folder, repository));
  // A clone on this machine lends the dependencies that are installed in it.
  const atCommit =
    url && (existsSync(join(url, ".git")) ? { source: { path: url, ref: commit } } : { git: { url, ref: commit } });
  const files = commit && atCommit ? atCommit : { source: { path: join(folder, FILES.base) } };
  const digest = digestOf([id, issue, test, grade, setup, timeoutMs, commit, [...base], [...hidden]]);
  const tests = { test, grade, timeoutMs, hiddenFolder: join(folder, FILES.hidden), hiddenPaths: [...hidden.keys()] };
  return { id, folder, issue, ...tests, origin: { ...files, setup }, digest };
}

/** In the order of their names. */
export async function readCases(dataset: Dataset, split: Split, limit?: number): Promise<Case[]> {
  const root = join(dataset.folder, split);
  const names = namesIn(root, "").filter((name) => !name.startsWith(".") && !statAt(root, name)?.isFile());
  const cases: Case[] = [];
  for (const name of names.slice(0, limit)) cases.push(await readCase(dataset, join(root, name)));
  return cases;
}

const Line = v.object({ at: v.string(), reason: v.string(), arms: v.array(v.string()) });

/** Each look at the test split makes it less of a fair test, so every one is logged and reported. */
export function logUnsealing({ unsealLog }: Dataset, reason: string, arms: string[]): void {
  try {
    appendFileSync(unsealLog, `${JSON.stringify({ at: new Date().toISOString(), reason, arms })}\n`);
  } catch (thrown) {
    throw new TangleError("FILE_INVALID", "The test split stays sealed, as the reason cannot be logged", {
      cause: messageOf(thrown),
    });
  }
}

export async function readUnsealings({ unsealLog }: Dataset): Promise<Unsealing[]> {
  const lines = existsSync(unsealLog) ? (await readUserText(unsealLog)).split("\n") : [];
  return lines.flatMap((line, index) => {
    const place = `Line ${index + 1} of ${unsealLog}`;
    return line.trim() ? validate(Line, parseUserJson(line, place), "FILE_INVALID", `${place} is not valid`) : [];
  });
}
