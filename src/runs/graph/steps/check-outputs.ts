// Keeping the files that a check node is to write, whether or not git would see them.

import { mkdir, open, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { CheckOutputs } from "../../../api/graph/report.ts";
import { TangleError } from "../../../base/errors.ts";
import type { Guest } from "../../../engine/sandboxes/guest.ts";
import { Job } from "../../../engine/sandboxes/job.ts";
import { bufferOutput } from "../../../engine/sandboxes/output.ts";
import { holdsSecret } from "../../../engine/secrets/in-diff.ts";
import type { CheckFile } from "../../../formats/graph/schema.ts";

type Kept = CheckOutputs["files"][number];

/** Any write changes it. The second form is for macOS. */
const STAMP = `test -f "$1" && ! test -L "$1" && { stat -c '%i %z' "$1" 2>/dev/null || stat -f '%i %Fc' "$1"; }`;
const STAMP_BYTES = 1024;

const onFile = (guest: Guest, script: string, path: string): Job =>
  new Job(guest, { argv: ["/bin/sh", "-c", script, "sh", `./${path}`] });

/** Undefined unless it is a plain file. */
async function stampOf(guest: Guest, signal: AbortSignal, path: string): Promise<string | undefined> {
  const output = bufferOutput(STAMP_BYTES);
  return (await onFile(guest, STAMP, path).wait(output.add, signal)) === 0 ? output.read().stdout : undefined;
}

async function copy(
  guest: Guest,
  signal: AbortSignal,
  path: string,
  folder: string,
  maxBytes: number,
  secrets: Record<string, string>,
): Promise<Kept> {
  const target = join(folder, path);
  // A server takes a graph that no reader of files has checked.
  if (!target.startsWith(`${folder}/`)) throw new TangleError("VALIDATION_ERROR", `${path} is not a relative path`);
  await mkdir(dirname(target), { recursive: true, mode: 0o700 });
  await using file = await open(target, "w", 0o600);
  const hash = new Bun.CryptoHasher("sha256");
  let bytes = 0;
  const exitCode = await onFile(guest, `head -c ${Number(maxBytes) + 1} "$1"`, path).wait(async (chunk, from) => {
    if (from !== "stdout") return;
    bytes += chunk.length;
    if (bytes > maxBytes) return;
    hash.update(chunk);
    await file.writeFile(chunk);
  }, signal);
  const isWhole = exitCode === 0 && bytes <= maxBytes;
  if (isWhole && !(await holdsSecret(Bun.file(target).stream(), secrets)))
    return { path, bytes, sha256: hash.digest("hex") };
  await rm(target);
  return { path, problem: isWhole ? "holds a secret" : bytes > maxBytes ? "too large" : "unreadable" };
}

/** Call it before the command, and what it gives afterwards. */
export async function watchOutputs(
  guest: Guest,
  signal: AbortSignal,
  { paths, maxFileBytes, maxTotalBytes }: NonNullable<CheckFile["outputs"]>,
  secrets: Record<string, string>,
): Promise<(folder: string) => Promise<CheckOutputs>> {
  const before = new Map<string, string | undefined>();
  for (const path of paths) before.set(path, await stampOf(guest, signal, path));
  return async (folder) => {
    await rm(folder, { recursive: true, force: true });
    const files: Kept[] = [];
    let left = maxTotalBytes;
    for (const [path, earlier] of before) {
      const stamp = await stampOf(guest, signal, path);
      const problem = stamp === undefined ? "missing" : stamp === earlier && "stale";
      const kept = problem
        ? { path, problem }
        : await copy(guest, signal, path, folder, Math.min(maxFileBytes, left), secrets);
      if ("bytes" in kept) left -= kept.bytes;
      files.push(kept);
    }
    return { status: files.every((file) => "bytes" in file) ? "retained" : "incomplete", files };
  };
}
