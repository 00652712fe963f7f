// What git is in the middle of, told from its folder alone.
import { existsSync } from "node:fs";
import { join } from "node:path";

/** What git leaves in its folder until each operation ends. The first that is there counts. */
const OPERATIONS = [
  { mark: "rebase-merge", command: "rebase" },
  { mark: "rebase-apply/applying", command: "am", name: "`git am`" },
  { mark: "rebase-apply", command: "rebase" },
  { mark: "MERGE_HEAD", command: "merge" },
  { mark: "CHERRY_PICK_HEAD", command: "cherry-pick" },
  { mark: "REVERT_HEAD", command: "revert" },
  { mark: "sequencer", command: undefined, name: "cherry-pick or revert" },
  { mark: "BISECT_START", command: undefined, name: "bisect" },
] as const;

type Operation = (typeof OPERATIONS)[number];

const findOperation = (gitDir: string): Operation | undefined =>
  OPERATIONS.find(({ mark }) => existsSync(join(gitDir, mark)));

/** Its name, for a message. */
export function operationInProgress(gitDir: string): string | undefined {
  const operation = findOperation(gitDir);
  return operation && ("name" in operation ? operation.name : operation.command);
}

/** The git command that has stopped half way, and waits for `--continue` or `--abort`. */
export const stoppedCommand = (gitDir: string): Operation["command"] => findOperation(gitDir)?.command;
