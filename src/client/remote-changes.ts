// Where changes from another machine go. That machine has no say in it.
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { Changes } from "../api/changes.ts";
import { TangleError } from "../base/errors.ts";
import { findRepository, isObjectId, resolveCommit } from "../workspace/git/repository.ts";
import { isSafePrefix } from "../workspace/source/upload.ts";
import { recordedFolder } from "./project.ts";
import type { RemoteTarget } from "./target.ts";

const noTarget = (cause: string): TangleError =>
  new TangleError("SOURCE_INVALID", "It is not clear where to apply the changes", {
    cause,
    nextStep: "Run this in a clone of the project, or name its folder with --to <dir>.",
  });

async function folderInCurrentClone(origin: Changes["origin"], signal: AbortSignal | undefined): Promise<string> {
  if (!origin) throw noTarget("they began from no commit, and from no folder of this machine");
  const repository = await findRepository(realpathSync("."), signal);
  if (!repository) throw noTarget("this folder is not in a git repository");
  const { workTree } = repository.git;
  if ((await resolveCommit(repository.git, origin.commit)) !== origin.commit) {
    throw noTarget(`${workTree} lacks commit ${origin.commit}, which they began from`);
  }
  const folder = join(workTree, origin.prefix.slice(0, -1));
  if (existsSync(folder) && realpathSync(folder) === folder) return folder;
  throw noTarget(`${folder} is missing or is a link`);
}

/** `to`; else the folder that this machine uploaded; else the clone that the user is in, if it is the same project. */
export async function targetOfRemoteChanges(
  target: RemoteTarget,
  { origin, folderId }: Changes,
  to: string | undefined,
  signal: AbortSignal | undefined,
): Promise<string> {
  if (origin && !(isObjectId(origin.commit) && isSafePrefix(origin.prefix))) {
    throw new TangleError("UNSAFE_CHANGE", "The changes name a place outside the project");
  }
  if (to) return to;
  const uploaded = recordedFolder(target, folderId);
  return uploaded && existsSync(uploaded) ? uploaded : folderInCurrentClone(origin, signal);
}
