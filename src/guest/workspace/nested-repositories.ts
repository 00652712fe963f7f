// Whether a repository inside the workspace holds anything that cloning it again would not bring back.
import { join, resolve } from "node:path";
import { withEnv, writeGitFile } from "../../workspace/git/repository.ts";
import { asLines, tryGit } from "../../workspace/git/run.ts";
import { TOOL_OUTPUT_PATTERNS } from "../../workspace/git/tool-output.ts";
import { withTempFolder } from "../../workspace/tree/remove.ts";
import { namesIn } from "../../workspace/tree/walk.ts";
import { idsUnder, listRefs, readLines, readRef, withoutConfig } from "./agent-refs.ts";

export interface NestedRepository {
  path: string;
  /** Its files are in the changes, so only its other branches and stashes can be missed. */
  captured?: boolean;
  /** For a submodule, the commit that the source names. */
  recorded?: string;
}

export async function holdsOwnWork(
  { path, captured, recorded }: NestedRepository,
  { workspace, scratch, signal }: { workspace: string; scratch: string; signal?: AbortSignal },
): Promise<boolean> {
  const workTree = join(workspace, path);
  // A submodule's `.git` is a file that says where its repository is.
  const gitDir = resolve(workTree, readLines(join(workTree, ".git"))[0]?.replace(/^gitdir: /, "") ?? ".git");
  const head = readRef(gitDir, "HEAD");
  if (!head) return !captured && namesIn(workspace, path).some((name) => name !== ".git");
  const refs = await listRefs(gitDir);
  const own = [head, ...idsUnder(refs, "refs/heads/"), ...idsUnder(refs, "refs/stash")];
  const remotes = idsUnder(refs, "refs/remotes/");
  // A clone of one tag has no remote branch, and only its list of shallow commits tells what it was given.
  const given = [...remotes, ...readLines(join(gitDir, "shallow")), recorded, captured && head].filter(Boolean);
  const known = remotes.length > 0 ? [...given, ...idsUnder(refs, "refs/tags/")] : given;

  return withTempFolder(scratch, async (temp) => {
    const git = { ...withoutConfig(temp, gitDir, head), workTree, signal };
    const revisions = asLines([...own, ...known.map((id) => `^${id}`)]);
    if ((await tryGit(git, ["rev-list", "-1", "--ignore-missing", "--stdin"], revisions)) !== "") return true;
    if (captured) return false;
    writeGitFile(temp, "info/exclude", TOOL_OUTPUT_PATTERNS);
    const indexed = withEnv(git, { GIT_INDEX_FILE: join(gitDir, "index") });
    return (await tryGit(indexed, ["status", "--porcelain", "--ignore-submodules"])) !== "";
  });
}
