// What the agent has staged. Its index is only read, and may be in any state.
import { join } from "node:path";
import { diffIndex, MODE, type PathChange } from "../../workspace/git/objects.ts";
import { withEnv } from "../../workspace/git/repository.ts";
import { type Git, gitFields, ignoreGitError } from "../../workspace/git/run.ts";
import { VENV_MARKER } from "../../workspace/git/tool-output.ts";
import { parentOf, within } from "../../workspace/tree/paths.ts";
import { statAt } from "../../workspace/tree/walk.ts";

/** The files that the index in `gitDir` has, and `tree` lacks or has in another version. */
export async function stagedAgainst(git: Git, gitDir: string, tree: string): Promise<PathChange[]> {
  if (!statAt(gitDir, "")?.isDirectory() || !statAt(gitDir, "index")?.isFile()) return [];
  const changes = await diffIndex(withEnv(git, { GIT_INDEX_FILE: join(gitDir, "index") }), tree).catch(ignoreGitError);
  return changes?.filter(({ after }) => after && after.mode !== MODE.submodule) ?? [];
}

/** The files that the agent's sparse checkout took off the disk, which it has not deleted. */
export async function sparseAbsentPaths(git: Git, workspace: string): Promise<string[]> {
  const gitDir = join(workspace, ".git");
  if (!statAt(gitDir, "info/sparse-checkout") || !statAt(gitDir, "index")?.isFile()) return [];
  const agentIndex = withEnv(git, { GIT_INDEX_FILE: join(gitDir, "index") });
  const entries = (await gitFields(agentIndex, ["ls-files", "-t", "-z"]).catch(ignoreGitError)) ?? [];
  const skipped = entries.filter((entry) => entry.startsWith("S ")).map((entry) => entry.slice(2));
  return skipped.filter((path) => !statAt(workspace, path));
}

/** The new files, which count as tracked whatever rule ignores them. A Python environment is staged only by mistake. */
export function addedPaths(staged: PathChange[]): string[] {
  const added = staged.filter(({ before }) => !before).map(({ path }) => path);
  const inVenv = within(added.filter((path) => path.endsWith(`/${VENV_MARKER}`)).map(parentOf));
  return added.filter((path) => !inVenv(path));
}

/** Those of `staged` whose content is only in the index, as the file in the captured `tree` has changed since. */
export async function stagedOnly(git: Git, gitDir: string, staged: PathChange[], tree: string): Promise<string[]> {
  // `git add -N` stages an empty file.
  const emptyId = new Bun.CryptoHasher(tree.length === 64 ? "sha256" : "sha1").update("blob 0\0").digest("hex");
  const withContent = new Set(staged.filter(({ after }) => after?.id !== emptyId).map(({ path }) => path));
  if (withContent.size === 0) return [];
  const differing = (await stagedAgainst(git, gitDir, tree)).filter(({ before, after }) => before?.id !== after?.id);
  return differing.map(({ path }) => path).filter((path) => withContent.has(path));
}
