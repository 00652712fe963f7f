import type { GitDone } from "../../../api/git.ts";
import type { Outcome } from "../../../cli/command.ts";
import { sanitise } from "../../../cli/sanitise.ts";

export const gitOutcome = (data: GitDone, done: string): Outcome => ({ data, text: sanitise(data.output), done });
