// A transfer is written beside its target under a name of its own, and moved there only when it is whole.
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { removeTree } from "./remove.ts";
import { openAt, statAt } from "./walk.ts";

export interface Staging extends AsyncDisposable {
  /** Nothing is there yet. */
  path: string;
}

/** A place in `folder`, which is made if need be. What is left there is removed on disposal. */
export function stageIn(folder: string): Staging {
  fs.mkdirSync(folder, { recursive: true });
  const path = join(folder, `.tangle-partial-${crypto.randomUUID().slice(0, 8)}`);
  return { path, [Symbol.asyncDispose]: () => removeTree(path) };
}

/** Where a file that is sent to `path` goes: under `name` if that is a folder. A link there is replaced, never followed. */
export function fileTarget(path: string, name: string | undefined, meansFolder: boolean): string {
  const isFolder = meansFolder || fs.statSync(path, { throwIfNoEntry: false })?.isDirectory();
  const target = isFolder && name ? join(path, name) : path;
  const existing = fs.statSync(target, { throwIfNoEntry: false });
  if (existing ? existing.isFile() : !isFolder || name) return target;
  throw new TangleError("VALIDATION_ERROR", `${target} is not a regular file`, { nextStep: "Name a file to write." });
}

/** Replaces `target` once `bytes` have ended without an error. A file that is replaced keeps its permissions. */
export async function receiveFile(bytes: AsyncIterable<Uint8Array>, target: string, mode = 0o666): Promise<void> {
  await using staging = stageIn(dirname(target));
  const existing = statAt(target, "");
  const kept = existing?.isFile() ? existing.mode & 0o777 : undefined;
  using file = openAt(staging.path, "", "wx", kept ?? mode);
  for await (const chunk of bytes) fs.writeFileSync(file.fd, chunk);
  if (kept !== undefined) fs.fchmodSync(file.fd, kept);
  fs.renameSync(staging.path, target);
}
