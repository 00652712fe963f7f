import { realpathSync, statSync } from "node:fs";
import { TangleError } from "../../base/errors.ts";
import type { ChangeSet } from "../changes/store.ts";
import { storePack } from "../git/objects.ts";
import { formatOf, initRepository, isObjectId, type Repository } from "../git/repository.ts";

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
  initRepository(git.gitDir, formatOf(base), { shallow: [base, start] });
  await storePack(git, pack);
}
