// Showing and applying changes, whether a sandbox or a run holds them.

import type { Changes } from "../../api/changes.ts";
import type { Outcome } from "../../cli/command.ts";
import { type FlagValues, flag } from "../../cli/flags.ts";
import { plural } from "../../cli/format.ts";
import { writeBytes } from "../../cli/output.ts";
import { status } from "../../cli/progress.ts";
import { revealPath } from "../../cli/sanitise.ts";
import { isTerminal, STDOUT, styleFor } from "../../cli/terminal.ts";
import { diffstat } from "../../cli/views/changes.ts";
import { applyChanges, branchChanges, readPatch } from "../../client/changes.ts";
import type { Client } from "../../client/client.ts";
import { resolveUserPath } from "../../formats/user-file.ts";
import type { Applied } from "../../workspace/apply/working-tree.ts";
import { namePaths } from "../../workspace/tree/paths.ts";

export const DIFF_FLAGS = {
  stat: flag.boolean("Show only the files and how many lines changed"),
};

export const APPLY_FLAGS = {
  branch: flag.string(
    "name",
    "Commit the work to this branch, new or made by an earlier apply, in place of the working tree",
  ),
  to: flag.string("dir", "Apply to this folder instead"),
  force: flag.boolean(
    "Apply even during a turn, during your merge or rebase, over your uncommitted work, or in what looks like another project",
  ),
  withRejected: flag.boolean("Also bring back what you took out of an earlier result", { conflicts: ["branch"] }),
};

export async function showChanges(
  client: Client,
  changes: Changes,
  { stat, json, signal }: { stat: boolean; json: boolean; signal: AbortSignal },
): Promise<Outcome> {
  if (json) return { data: changes };
  for (const note of changes.notes ?? []) status.warn(note);
  if (changes.discarded) status.warn(`This takes back your uncommitted changes to ${namePaths(changes.discarded)}`);
  if (changes.files.length === 0) {
    status.info("No files changed");
  } else if (stat) {
    return { data: changes, text: diffstat(changes, styleFor(STDOUT)) };
  } else if (isTerminal(STDOUT)) {
    await (await import("../../cli/pager.ts")).pagePatch(() => readPatch(client, changes));
  } else {
    for await (const bytes of readPatch(client, changes)) await writeBytes(STDOUT, bytes, signal);
  }
  return { data: changes };
}

export const sayWaiting = (): void => status.info("Waiting for another apply or undo in this project to end");

export const fileList = (paths: readonly string[]): string => paths.map((path) => `  ${revealPath(path)}`).join("\n");

export function reportApplied({ target, files, notes, rejected }: Applied & { target: string }): void {
  for (const note of notes) status.info(note);
  const what = files.length > 0 ? `Applied changes to ${plural(files.length, "file")} in` : "Nothing to apply to";
  status.success(`${what} ${revealPath(target)}`);
  if (rejected.length === 0) return;
  status.warn(
    `What you took out of the earlier result stays out, in ${namePaths(rejected)}. To have it after all, apply with --with-rejected.`,
  );
}

export async function bringChanges(
  client: Client,
  changes: Changes,
  { branch, to, force, withRejected }: FlagValues<typeof APPLY_FLAGS>,
  only?: string[],
): Promise<Outcome> {
  for (const note of changes.notes ?? []) status.warn(note);
  const options = { to: to && resolveUserPath(to), force, withRejected, only, onWait: sayWaiting };
  if (branch) {
    const made = await branchChanges(client, changes, branch, options);
    const commits = plural(made.commits, "commit");
    if (made.isNew) status.success(`Made branch ${branch} in ${made.target}, with ${commits}`);
    else
      status.success(
        made.commits > 0 ? `Added ${commits} to branch ${branch}` : `Branch ${branch} has this work already`,
      );
    for (const note of made.notes) status.info(note);
    return { data: { branch, ...made, changes } };
  }
  const applied = await applyChanges(client, changes, options);
  reportApplied(applied);
  return { data: { ...applied, changes }, text: fileList(applied.files) };
}
