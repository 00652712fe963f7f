import type { HarnessTerminal, TerminalLaunch, TurnSetup } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { ID_IN_FILE_NAME, withJson, withPrompt } from "../terminal.ts";
import { configure } from "./configure.ts";

/** By default Ctrl-C would leave the turn running, and a second one would quit. */
const KEYBINDINGS = { "app.interrupt": ["escape", "ctrl+c"], "app.clear": [] };

function launch(turn: TurnSetup): TerminalLaunch {
  const configured = withExtras(configure(turn), turn);
  return withPrompt(withJson(configured, `${configured.env.PI_CODING_AGENT_DIR}/keybindings.json`, KEYBINDINGS), turn);
}

export const terminal: HarnessTerminal = {
  launch,
  ready: /%\/\d/,
  conversation: { script: 'ls -t "$PI_CODING_AGENT_DIR"/sessions/*/*.jsonl', id: ID_IN_FILE_NAME },
};
