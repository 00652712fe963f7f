import type { HarnessTerminal } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { asPlainTask } from "../terminal.ts";
import { configure } from "./configure.ts";

/** Untried against the real program. */
export const terminal: HarnessTerminal = {
  launch: (turn) => ({ ...withExtras(configure(turn), turn), paste: asPlainTask(turn.prompt) }),
};
