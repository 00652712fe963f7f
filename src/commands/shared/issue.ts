// `--issue`, which three commands take.
import { flag } from "../../cli/flags.ts";
import { status } from "../../cli/progress.ts";
import type { Task } from "../../forge/tasks.ts";
import { resolveUserPath } from "../../formats/user-file.ts";

export const ISSUE_FLAG = flag.string("number|url", "Take this issue, with its comments, as the task");

/** What the user typed comes last, and so has the last word. */
export const withOwnWords = ({ text }: Task, typed: string | undefined): string =>
  typed ? `${text}\n\nThe user adds:\n${typed}` : text;

/** A number is one in the project that `folder` is a clone of. */
export async function readIssue(typed: string, folder: string | undefined, signal: AbortSignal) {
  const { issueTask } = await import("../../forge/tasks.ts");
  const task = await issueTask({ cwd: resolveUserPath(folder ?? "."), signal }, typed);
  status.info(task.label);
  return task;
}
