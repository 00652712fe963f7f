// Telling the user about work that is in a sandbox but not in its changes. Each note ends with a command that gets it.

import { shellJoin, shellQuote } from "../../base/shell.ts";
import type { LeftOut, StrayCommits } from "../../channel/capture.ts";
import { MAX_LEFT_OUT } from "../../channel/protocol.ts";
import { namePaths } from "../../workspace/tree/paths.ts";

/** Characters that a terminal would act on, and bytes that are not text. No printed command can hold them. */
const UNPRINTABLE = /\p{C}+/gu;

/** A pattern for git that matches the path, with a wildcard only for what cannot be printed. */
function patternFor(path: string): string {
  const pattern = path.replace(/[\\*?[]/g, "\\$&").replace(UNPRINTABLE, "*");
  return pattern.startsWith(":") ? `./${pattern}` : pattern;
}

const pathspecs = (paths: string[]): string => shellJoin(paths.map(patternFor));

/** Tar takes no patterns when it packs, so the shell in the sandbox is given one for an unprintable name. */
function tarCommand(paths: string[], file: string): string {
  const words = paths.map((path) => path.split(UNPRINTABLE).map(shellQuote).join("*"));
  return `${shellQuote(`tar -cf - -- ${words.join(" ")}`)} > ${file}`;
}

const listed = (paths: string[]): string =>
  namePaths(paths) + (paths.length >= MAX_LEFT_OUT ? ` (the list ends at ${MAX_LEFT_OUT})` : "");

function commitsNote({ kind, name, id, related }: StrayCommits, exec: string): string {
  const shortId = id.slice(0, 12);
  const subject =
    kind === "detached"
      ? `The sandbox has commits on no branch (${shortId})`
      : `The sandbox's ${kind} ${namePaths([name])} has ${kind === "worktree" ? "changes" : "commits"}`;
  const isPlainBranch = kind === "branch" && /^\w[\w./-]*$/.test(name);
  const tip = isPlainBranch ? name : shortId;
  const way = related
    ? `To add them: ${exec} git merge ${tip} --autostash`
    : `To read them: ${exec} git log -p ${tip} --`;
  return `${subject} that are not in these changes. ${way}`;
}

const OVERFLOW = "The sandbox passed its disk limit, so its largest changes are left out:";
export const isOverflowNote = (note: string): boolean => note.startsWith(OVERFLOW);

export function leftOutNotes(leftOut: LeftOut, sandboxId: string): string[] {
  const { unfinished, commits, stashes, staged, ignored, folders, edited, overflow } = leftOut;
  const exec = `tangle exec ${shellQuote(sandboxId)} --`;
  const stashed = stashes === 1 ? "a stash that is" : `${stashes} stashes that are`;
  return [
    unfinished &&
      `The sandbox is in the middle of a git ${unfinished}, so these changes may lack commits or hold conflict markers. Finish it there or, to drop what it has resolved and get the commits as they were: ${exec} git ${unfinished} --abort`,
    ...commits.map((stray) => commitsNote(stray, exec)),
    stashes > 0 && `The sandbox has ${stashed} not in these changes. To add the newest: ${exec} git stash pop`,
    ignored.length > 0 &&
      `An ignore rule keeps new files out of these changes: ${listed(ignored)}. To add them: ${exec} git add -f -- ${pathspecs(ignored)}`,
    staged.length > 0 &&
      `What is staged for ${listed(staged)} is neither committed nor in the files, so it is not in these changes. To read it: ${exec} git diff --cached -- ${pathspecs(staged)}`,
    folders.length > 0 &&
      `Work in a nested repository, submodule, worktree or locked folder is not in these changes: ${listed(folders)}. To copy it out: ${exec} ${tarCommand(folders, "nested.tar")}`,
    edited.length > 0 &&
      `Edits to ${listed(edited)} are not in these changes, which leave out .git, credentials and what came from --include or set-up. To copy them out: ${exec} ${tarCommand(edited, "edited.tar")}`,
    overflow.length > 0 &&
      `${OVERFLOW} ${listed(overflow)}. Delete them there or, to bring them too: tangle sandbox resume ${shellQuote(sandboxId)} --disk <GB>`,
  ].filter((note) => typeof note === "string");
}
