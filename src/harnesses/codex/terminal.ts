import type { HarnessTerminal, TerminalLaunch, TurnSetup } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { ID_IN_FILE_NAME, withPrompt } from "../terminal.ts";
import { configure } from "./configure.ts";

function launch(turn: TurnSetup): TerminalLaunch {
  const answers = {
    projects: { [turn.workspace]: { trust_level: "trusted" } },
    // The offer to upgrade from an older model.
    "notice.model_migrations": { "gpt-5.5": "gpt-6-sol" },
  };
  const extras = { ...turn.extras, settings: { ...answers, ...turn.extras?.settings } };
  const { args, ...rest } = withExtras(configure({ ...turn, extras }), turn);
  const command = turn.resume ? ["resume", turn.resume] : [];
  return withPrompt({ ...rest, args: [...command, "--dangerously-bypass-approvals-and-sandbox", ...args] }, turn);
}

export const terminal: HarnessTerminal = {
  launch,
  ready: /›/,
  conversation: {
    // A sub-agent's conversation lies beside the user's.
    script: `ls -t "$CODEX_HOME"/sessions/*/*/*/*.jsonl | while read -r file; do
      head -n 1 "$file" | grep -q '"source":{"subagent"' || echo "$file"
    done`,
    id: ID_IN_FILE_NAME,
  },
};
