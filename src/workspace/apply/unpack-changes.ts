import { realpathSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import type { ChangeSet } from "../changes/change-set.ts";
import { storePack } from "../git/objects.ts";
import { formatOf, initRepository, isObjectId, type Repository, writeGitFile } from "../git/repository.ts";
import { withTempFolder } from "../tree/remove.ts";

export interface ApplyRequest {
  changes: Pick<ChangeSet, "base" | "result" | "applied" | "origin" | "included">;
  pack: ReadableStream<Uint8Array>;
  /** The folder that the workspace stands for. */
  target: string;
  signal?: AbortSignal;
}

export function targetFolder(target: string): string {
  if (statSync(target, { throwIfNoEntry: false })?.isDirectory()) return realpathSync(target);
  throw new TangleError("SOURCE_INVALID", `There is no folder ${target} to apply the changes to`, {
    nextStep: "If the project has moved, name its folder with --to <dir>.",
  });
}

/** Makes `git` a repository that holds the pack, so that the user's own is left alone. */
export async function unpackChanges(git: Repository, { changes, pack }: Omit<ApplyRequest, "target">): Promise<void> {
  const { base, result, applied = base, origin } = changes;
  const start = origin?.commit ?? base;
  if (![base, result, applied, start].every(isObjectId)) {
    throw new TangleError("UNSAFE_CHANGE", "The changes name something that is not a commit");
  }
  initRepository(git.gitDir, formatOf(base));
  writeGitFile(git.gitDir, "shallow", [base, start]);
  await storePack(git, pack);
}

/** Runs `use` with a temporary repository that holds the pack. */
export function withChanges<T>(request: ApplyRequest, use: (git: Repository) => Promise<T>): Promise<T> {
  return withTempFolder(tmpdir(), async (temp) => {
    const git = { gitDir: join(temp, "changes.git"), signal: request.signal };
    await unpackChanges(git, request);
    return use(git);
  });
}
