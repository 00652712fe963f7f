// Puts a profile's files in place, and takes away an earlier one's.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { TangleError } from "../base/errors.ts";
import { selfCommand } from "../base/local-engine.ts";
import { shellJoin } from "../base/shell.ts";
import type { PlacedFile, PlaceProfile } from "../channel/protocol.ts";
import { ancestorsOf } from "../workspace/tree/paths.ts";
import { statAt } from "../workspace/tree/walk.ts";

/** Replaces a link instead of following it. */
function write(path: string, { content, executable }: Omit<PlacedFile, "path">): void {
  mkdirSync(dirname(path), { recursive: true });
  rmSync(path, { force: true });
  writeFileSync(path, content, { flag: "wx", mode: executable ? 0o755 : 0o644 });
}

/** The first of the path's folders that is a link or a file. */
const obstacleTo = (workspace: string, path: string): string | undefined =>
  ancestorsOf(path).find((folder) => statAt(workspace, folder)?.isDirectory() === false);

/** False when the user has the very same file, which then stays theirs. */
function needsPlacing(workspace: string, { path, content }: PlacedFile, ours: string[]): boolean {
  const refuse = (cause: string): TangleError =>
    new TangleError("CONFLICT", `The profile's file ${path} cannot be put in the workspace`, {
      cause,
      nextStep: "Give it another path in resources.files.",
    });
  const obstacle = obstacleTo(workspace, path);
  if (obstacle) throw refuse(`${obstacle} is a link or a file, not a folder`);
  const existing = statAt(workspace, path);
  if (!existing || (ours.includes(path) && !existing.isDirectory())) return true;
  if (existing.isFile() && readFileSync(join(workspace, path), "utf8") === content) return false;
  throw refuse("it would replace what is already there");
}

/** Returns the workspace paths that it wrote. A conflict is found before anything changes. */
export function placeProfile({ clear, files = [], hookRunner, shared }: PlaceProfile, workspace: string): string[] {
  const placing = shared?.files.filter((file) => needsPlacing(workspace, file, shared.ours)) ?? [];
  for (const path of clear) rmSync(path, { recursive: true, force: true });
  for (const file of files) write(file.path, file);
  if (hookRunner)
    write(hookRunner.path, {
      content: `#!/bin/sh\nexec ${shellJoin([...selfCommand("hooks"), hookRunner.policy])}\n`,
      executable: true,
    });
  for (const path of shared?.stale ?? []) {
    if (!obstacleTo(workspace, path) && !statAt(workspace, path)?.isDirectory())
      rmSync(join(workspace, path), { force: true });
  }
  for (const file of placing) write(join(workspace, file.path), file);
  return placing.map(({ path }) => path);
}
