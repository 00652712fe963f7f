// Telling the user about work that is in a sandbox but not in its changes.
import type { LeftOut } from "../../contract/git/transfer.ts";
import { shellQuote } from "../../contract/shell.ts";
import { namePaths } from "../../contract/tree/paths.ts";

export function leftOutNotes({ branches, stashes, edited }: LeftOut, box: string): string[] {
  const exec = `tangle exec ${shellQuote(box)} --`;
  const notes = branches.map(
    (branch) =>
      `The sandbox's branch ${namePaths([branch])} has commits that are not in these changes. To add them: ${exec} git merge ${shellQuote(branch)}`,
  );
  if (stashes > 0) {
    const what = stashes === 1 ? "a stash that is" : `${stashes} stashes that are`;
    notes.push(`The sandbox has ${what} not in these changes. To add the newest: ${exec} git stash pop`);
  }
  if (edited.length > 0) {
    notes.push(
      `Edits to ${namePaths(edited)} are not in these changes, which leave out what came from --include or set-up. To read a file: ${exec} cat <path>`,
    );
  }
  return notes;
}
