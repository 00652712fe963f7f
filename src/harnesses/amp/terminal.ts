import { withExtras } from "../extras.ts";
import { asPlainTask, type HarnessTerminal } from "../terminal.ts";
import { configure } from "./configure.ts";

/** Untried against the real program. */
export const terminal: HarnessTerminal = {
  launch: (turn) => ({ ...withExtras(configure(turn), turn), paste: asPlainTask(turn.prompt) }),
};
