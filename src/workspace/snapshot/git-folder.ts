// The `.git` of a workspace or of a submodule in it: the user's refs and index, with a config of our own.
import { copyFileSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { COMMITTER } from "../git/object-store.ts";
import { type Edits, editIndex, INDEX_INFO, indexInfo, listTree, MODE } from "../git/objects.ts";
import { initRepository, withIndex, writeGitFile } from "../git/repository.ts";
import { asFields, type Git, runGit, tryGit } from "../git/run.ts";
import { PORTABLE_INDEX_CONFIG } from "../git/stage.ts";
import type { History } from "../source/history.ts";
import type { SourceRepository } from "../source/repository.ts";
import { within } from "../tree/paths.ts";
import { statAt } from "../tree/walk.ts";

const WORKSPACE_CONFIG = [
  ...PORTABLE_INDEX_CONFIG,
  ...["[gc]", "\tauto = 0", "[maintenance]", "\tauto = false", "[submodule]", "\tactive = ."],
  ...["[user]", `\tname = ${COMMITTER.name}`, `\temail = ${COMMITTER.email}`],
];
/** From this size an index is written in the format that is a third smaller, which some git libraries cannot read. */
const LARGE_INDEX_BYTES = 512 * 1024;
const PLAIN_INDEX = [
  "core.splitIndex=false",
  "core.untrackedCache=false",
  "index.sparse=false",
  "core.sparseCheckout=false",
];

const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&")}"`;

/** A remote has no address, which may hold a password and could not be reached anyway. */
function configOf({ settings = {}, tracking = [], isPartial }: SourceRepository): string[] {
  const remotes = new Set(tracking.map(({ remote }) => remote).filter((remote) => remote !== "."));
  return [
    ...["[core]", ...Object.entries(settings).map(([name, value]) => `\t${name} = ${value}`)],
    ...[...remotes].flatMap((name) => [
      `[remote ${quoted(name)}]`,
      `\tfetch = ${quoted(`+refs/heads/*:refs/remotes/${name}/*`)}`,
    ]),
    ...tracking.flatMap(({ name, remote, remoteRef }) => [
      `[branch ${quoted(name.slice("refs/heads/".length))}]`,
      ...[`\tremote = ${quoted(remote)}`, `\tmerge = ${quoted(remoteRef)}`],
    ]),
    ...(isPartial ? ['[remote "origin"]', "\tpromisor = true"] : []),
  ];
}

/** With no `history`, `head` is a first commit of our own. */
export function writeGitFolder(gitDir: string, head: string, repository?: SourceRepository, history?: History): void {
  const described = history && repository;
  const config = [...WORKSPACE_CONFIG, ...(described ? configOf(described) : [])];
  initRepository(gitDir, repository?.format, { config, shallow: history?.shallow });
  const branch = described ? described.branch : (repository?.branch ?? "refs/heads/main");
  writeGitFile(gitDir, "HEAD", [branch ? `ref: ${branch}` : head]);
  if (branch) writeGitFile(gitDir, branch, [head]);
  if (!described) return;
  const { branches = [], sparse, attributes } = described;
  const plain = branches.filter(({ target }) => !target).map(({ id, name }) => `${id} ${name}`);
  writeGitFile(gitDir, "packed-refs", [...plain, ...history.tags]);
  for (const { name, target } of branches) if (target) writeGitFile(gitDir, name, [`ref: ${target}`]);
  if (sparse) writeGitFile(gitDir, "info/sparse-checkout", [sparse]);
  if (attributes) writeGitFile(gitDir, "info/attributes", [attributes]);
}

interface IndexRequest {
  head: string;
  /** With `staged`, its own index is copied. The files keep their sizes and times, so git need not read them. */
  repository?: SourceRepository;
  /** The entries to write again, which makes git compare those files' content. */
  entries: Edits;
  absent: readonly string[];
  /** Git cannot compare a filtered file's content, so the index has to be newer than any of them. */
  newerThanMs?: number;
}

async function copyIndex(
  gitDir: string,
  repository: SourceRepository,
  { head, entries }: IndexRequest,
): Promise<boolean> {
  const index = join(gitDir, "index");
  // Git doubts an entry that is as new as its index, and would run the user's filters on the file.
  const later = new Date(Date.now() + 3600_000);
  copyFileSync(join(repository.ownDir, "index"), index);
  utimesSync(index, later, later);
  const version = (statAt(gitDir, "index")?.size ?? 0) > LARGE_INDEX_BYTES ? "4" : "2";
  const plainly = [
    "--no-split-index",
    "--no-untracked-cache",
    "--no-fsmonitor",
    "--clear-resolve-undo",
    "--force-write-index",
  ];
  const settings = PLAIN_INDEX.flatMap((setting) => ["-c", setting]);
  const flags = [...plainly, `--index-version=${version}`];
  const update = [...settings, "update-index", ...flags, ...INDEX_INFO];
  return (await tryGit(withIndex(repository.git, index), update, indexInfo(entries, head))) !== undefined;
}

export async function writeIndex(git: Git & { gitDir: string }, request: IndexRequest): Promise<void> {
  const { head, repository, entries, absent, newerThanMs = 0 } = request;
  if (!repository?.staged || !(await copyIndex(git.gitDir, repository, request))) {
    rmSync(join(git.gitDir, "index"), { force: true });
    await runGit(git, ["-c", "core.sparseCheckout=false", "read-tree", head]);
    await editIndex(git, entries, head);
    const isAbsent = within(absent);
    const inHead = absent.length > 0 ? [...(await listTree(git, head))] : [];
    const skipped = inHead.filter(([path, { mode }]) => mode !== MODE.tree && isAbsent(path)).map(([path]) => path);
    if (skipped.length > 0) await runGit(git, ["update-index", "--skip-worktree", "-z", "--stdin"], asFields(skipped));
  }
  const time = new Date(Math.max(Date.now(), newerThanMs + 1000));
  utimesSync(join(git.gitDir, "index"), time, time);
}
