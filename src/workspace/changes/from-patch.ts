// What a git patch does to one of the store's commits.
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { diffIndex, type Edits } from "../git/objects.ts";
import { withIndex } from "../git/repository.ts";
import { GitError, runGit } from "../git/run.ts";
import type { Snapshot } from "../snapshot/snapshot-types.ts";
import { withTempFolder } from "../tree/remove.ts";
import { editedCommit } from "./edit.ts";

/** `name` says which patch it is, should it not apply. */
export function editsOfPatch({ store, base }: Snapshot, patch: string, name: string): Promise<Edits> {
  return withTempFolder(store, async (folder) => {
    const git = withIndex({ gitDir: store }, join(folder, "index"));
    await runGit(git, ["read-tree", base]);
    // An editor or an exporter often drops the last line break, which git needs.
    await runGit(git, ["apply", "--cached", "--whitespace=nowarn"], patch.replace(/(?<!\n)$/, "\n")).catch((thrown) => {
      if (!(thrown instanceof GitError)) throw thrown;
      throw new TangleError("SOURCE_INVALID", `${name} does not apply`, {
        cause: thrown.stderr,
        details: { patch: name },
      });
    });
    return new Map((await diffIndex(git, base)).map(({ path, after }) => [path, after]));
  });
}

/** The source with a task's known solution, as if an agent had written it. */
export async function solvedWork(snapshot: Snapshot, solution: string): Promise<{ base: string; result: string }> {
  const edits = await editsOfPatch(snapshot, solution, "The solution");
  return { base: snapshot.base, result: await editedCommit(snapshot, snapshot.base, edits, "The known solution") };
}
