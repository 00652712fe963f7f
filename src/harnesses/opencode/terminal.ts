import type { HarnessTerminal, TerminalLaunch, TurnSetup } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { asPlainTask, withJson, withPrompt } from "../terminal.ts";
import { configure } from "./configure.ts";

/** By default Ctrl-C would quit it in the middle of a turn. */
const KEYBINDS = { app_exit: "ctrl+d,<leader>q", session_interrupt: "escape,ctrl+c" };

function launch(turn: TurnSetup): TerminalLaunch {
  const { env, ...rest } = withExtras(configure(turn), turn);
  const file = `${turn.sessionDir}/opencode-tui.json`;
  const bound = withJson({ ...rest, env: { ...env, OPENCODE_TUI_CONFIG: file } }, file, { keybinds: KEYBINDS });
  // It submits `--prompt` only in a new conversation.
  if (turn.resume) return { ...bound, paste: asPlainTask(turn.prompt) };
  return withPrompt(bound, turn, (text) => [`--prompt=${text}`]);
}

export const terminal: HarnessTerminal = {
  launch,
  ready: /Build.* · /,
  conversation: { script: "opencode session list --pure --max-count=1 --format=json", id: /"id": *"(ses_\w+)"/ },
};
