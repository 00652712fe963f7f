import type { HarnessTerminal, TerminalLaunch, TurnSetup } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { ID_IN_FILE_NAME, withJson, withPrompt } from "../terminal.ts";
import { configure } from "./configure.ts";

/** It remembers an approved key by this many of its last characters. */
const KEY_SUFFIX_LENGTH = 20;

function launch(turn: TurnSetup): TerminalLaunch {
  const { args, env, files } = withExtras(configure(turn), turn);
  const unattended = { env, files, args: ["--dangerously-skip-permissions", ...args] };
  const onboarded = withJson(unattended, `${env.CLAUDE_CONFIG_DIR}/.claude.json`, {
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: turn.gateway ? [turn.gateway.key.slice(-KEY_SUFFIX_LENGTH)] : [] },
    projects: { [turn.workspace]: { hasTrustDialogAccepted: true, hasClaudeMdExternalIncludesWarningShown: true } },
  });
  const settings = { skipDangerousModePermissionPrompt: true };
  return withPrompt(withJson(onboarded, `${env.CLAUDE_CONFIG_DIR}/settings.json`, settings), turn);
}

export const terminal: HarnessTerminal = {
  launch,
  ready: /bypass permissions/,
  conversation: { script: 'ls -t "$CLAUDE_CONFIG_DIR"/projects/*/*.jsonl', id: ID_IN_FILE_NAME },
};
