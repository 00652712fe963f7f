import { commitEdits } from "../git/object-store.ts";
import type { Edits } from "../git/objects.ts";
import type { Snapshot } from "../snapshot/snapshot-types.ts";

/** The same edits always give the same commit. */
export const editedCommit = ({ store }: Snapshot, parent: string, edits: Edits, message: string): Promise<string> =>
  commitEdits({ gitDir: store }, parent, edits, { message, timeMs: 0 });
