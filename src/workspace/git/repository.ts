// Finding repositories, and making small ones by hand, which spares a process and git's templates.
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { asLines, type Git, runGit, tryGit } from "./run.ts";

export type ObjectFormat = "sha1" | "sha256";
export type Repository = Git & { gitDir: string };

export const isObjectId = (id: unknown): id is string =>
  typeof id === "string" && /^([\da-f]{40}|[\da-f]{64})$/.test(id);
export const formatOf = (id: string): ObjectFormat => (id.length === 64 ? "sha256" : "sha1");

/** Names the snapshot's commit in a workspace and in its store. */
export const BASE_REF = "refs/tangle/base";

export function writeGitFile(gitDir: string, name: string, lines: readonly string[]): void {
  mkdirSync(dirname(join(gitDir, name)), { recursive: true });
  writeFileSync(join(gitDir, name), asLines(lines));
}

/** `borrowed` is a folder of objects to read. `shallow` lists where history ends, and is the last file written. */
export function initRepository(
  gitDir: string,
  format: ObjectFormat = "sha1",
  { config = [], borrowed, shallow = [] }: { config?: string[]; borrowed?: string; shallow?: string[] } = {},
): void {
  for (const folder of ["objects/pack", "refs/heads"]) mkdirSync(join(gitDir, folder), { recursive: true });
  const version = format === "sha1" ? ["0"] : ["1", "[extensions]", `\tobjectformat = ${format}`];
  writeGitFile(gitDir, "config", ["[core]", `\trepositoryformatversion = ${version.join("\n")}`, ...config]);
  writeGitFile(gitDir, "HEAD", ["ref: refs/heads/main"]);
  if (borrowed) borrowObjects(gitDir, borrowed);
  if (shallow.length > 0) writeGitFile(gitDir, "shallow", shallow);
}

/** Lets the repository read another's objects. */
export function borrowObjects(gitDir: string, ...folders: string[]): void {
  const quoted = folders.map((folder) => `"${folder.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`);
  writeGitFile(gitDir, "objects/info/alternates", quoted);
}

export const withEnv = <G extends Git>(git: G, env: Record<string, string>): G => ({
  ...git,
  env: { ...git.env, ...env },
});

/** Makes git use this index file, and not the repository's own. */
export const withIndex = <G extends Git>(git: G, file: string): G => withEnv(git, { GIT_INDEX_FILE: file });

export interface FoundRepository {
  git: Repository & { workTree: string };
  /** Where the folder lies in the repository: "" or ending in "/". */
  prefix: string;
  /** What all worktrees share: objects, tags and the list of shallow commits. */
  commonDir: string;
  /** What this worktree has for itself: HEAD and the index. */
  ownDir: string;
  format: ObjectFormat;
}

/** The repository that holds a folder, given as a real path. */
export async function findRepository(folder: string, signal?: AbortSignal): Promise<FoundRepository | undefined> {
  for (let top = folder; ; top = dirname(top)) {
    const git = { gitDir: join(top, ".git"), workTree: top, signal };
    const answer =
      existsSync(git.gitDir) && (await tryGit(git, ["rev-parse", "--show-object-format", "--git-common-dir"]));
    if (answer) {
      const [format, ...commonDir] = answer.split("\n");
      const prefix = top === folder ? "" : `${relative(top, folder)}/`;
      const pointer = statSync(git.gitDir).isFile() ? readFileSync(git.gitDir, "utf8") : ".git";
      const ownDir = resolve(top, pointer.replace(/^gitdir: |\r?\n$/g, ""));
      return { git, prefix, ownDir, commonDir: resolve(top, commonDir.join("\n")), format: format as ObjectFormat };
    }
    if (top === dirname(top)) return undefined;
  }
}

export const resolveCommit = (git: Git, name: string): Promise<string | undefined> =>
  tryGit(git, ["rev-parse", "--verify", "--quiet", `${name}^{commit}`]);

export const isAncestor = async (git: Git, older: string, newer: string): Promise<boolean> =>
  (await tryGit(git, ["merge-base", "--is-ancestor", older, newer])) !== undefined;

export const treeOf = (git: Git, commit: string): Promise<string> => runGit(git, ["rev-parse", `${commit}^{tree}`]);
