import type { HarnessTerminal } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { withPrompt } from "../terminal.ts";
import { configure } from "./configure.ts";

/** Untried against the real program. */
export const terminal: HarnessTerminal = {
  launch: (turn) => {
    const { args, ...rest } = withExtras(configure(turn), turn);
    return withPrompt({ ...rest, args: ["chat", ...args] }, turn, (text) => ["-q", text.replace(/^-/, " -")]);
  },
};
