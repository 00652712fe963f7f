// Finding, in the clone that the user is in, the work that a receipt is for. A receipt's file may be anybody's.
import { existsSync, realpathSync } from "node:fs";
import { join, relative } from "node:path";
import type { Receipt, Recheck } from "../api/verification.ts";
import { TangleError } from "../base/errors.ts";
import { shellEnv } from "../workspace/branch/clean-filters.ts";
import { listTree, MODE, PACK_OBJECTS } from "../workspace/git/objects.ts";
import { findRepository, isObjectId, resolveCommit } from "../workspace/git/repository.ts";
import { asLines, gitBytes, gitFields } from "../workspace/git/run.ts";
import { isSafePrefix } from "../workspace/source/upload.ts";
import { isUnsafePath } from "../workspace/tree/paths.ts";

type Earlier = NonNullable<Recheck["earlier"]>;

const cannotRepeat = (cause: string): TangleError =>
  new TangleError("SOURCE_INVALID", "The receipt's check cannot be repeated here", { cause });

/** `file` is the receipt's real path, which is no part of the work. */
export async function workInClone({ source }: Receipt, file: string): Promise<{ folder: string; earlier: Earlier }> {
  const { commit, prefix, workdir } = source;
  if (!isObjectId(commit) || !isSafePrefix(prefix) || (workdir && isUnsafePath(workdir)))
    throw cannotRepeat("its work began from no commit");
  const repository = await findRepository(realpathSync("."));
  if (!repository) throw cannotRepeat("this folder is not in a git repository");
  // The user's own config, so that their filters and ignore rules apply.
  const git = { ...repository.git, caller: shellEnv() };
  if (!(await resolveCommit(git, commit)))
    throw cannotRepeat(`this clone lacks commit ${commit}, which its work began from`);
  const folder = join(git.workTree, prefix.slice(0, -1));
  const named = join(folder, workdir ?? "");
  if (!existsSync(named) || realpathSync(named) !== named) throw cannotRepeat(`${named} is missing or is a link`);

  const [tracked, untracked, tree] = await Promise.all([
    gitFields(git, ["diff", "--name-only", "--no-renames", "--ignore-submodules", "-z", commit, "--"]),
    gitFields(git, ["ls-files", "--others", "--exclude-standard", "--full-name", "-z"]),
    listTree(git, commit),
  ]);
  const isWork = (path: string): boolean => path.startsWith(prefix) && path !== relative(git.workTree, file);
  const files = [...new Set([...tracked, ...untracked])].filter(isWork).map((path) => {
    const version = tree.get(path);
    const isFile = version?.mode !== MODE.tree && version?.mode !== MODE.submodule;
    return { path: path.slice(prefix.length), version: isFile ? version : undefined } as Earlier["files"][number];
  });
  const ids = files.flatMap(({ version }) => version?.id ?? []);
  const pack = await gitBytes(git, [...PACK_OBJECTS, "--stdout"], asLines(ids));
  return { folder, earlier: { files, pack: pack.toString("base64") } };
}
