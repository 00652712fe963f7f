import { existsSync } from "node:fs";
import { join } from "node:path";

/** What git leaves in its folder until each of these ends. */
const OPERATIONS = {
  "rebase-merge": "rebase",
  "rebase-apply": "rebase or `git am`",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  sequencer: "cherry-pick or revert",
  BISECT_START: "bisect",
};

export const operationInProgress = (gitDir: string): string | undefined =>
  Object.entries(OPERATIONS).find(([name]) => existsSync(join(gitDir, name)))?.[1];
