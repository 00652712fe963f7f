import { posix } from "node:path";
import { withExtras } from "../extras.ts";
import type { TurnSetup } from "../harness.ts";
import { asPlainTask, type HarnessTerminal, type TerminalLaunch, withJson } from "../terminal.ts";
import { configure } from "./configure.ts";

/** It has no argument for a first prompt. */
function launch(turn: TurnSetup): TerminalLaunch {
  const { workspace, resume, prompt } = turn;
  const configured = withExtras(configure(turn), turn);
  const key = `wd_${posix.basename(workspace)}_${Bun.SHA256.hash(workspace, "hex").slice(0, 12)}`;
  const trustFile = `${configured.env.KIMI_CODE_HOME}/workspace-trust/${key}`;
  return {
    ...withJson(configured, trustFile, { root: workspace, trustedAt: 1 }),
    args: ["--auto", ...configured.args, ...(resume ? ["--session", resume] : [])],
    paste: asPlainTask(prompt),
  };
}

export const terminal: HarnessTerminal = {
  launch,
  ready: /context: /,
  conversation: {
    script: 'ls -t "$KIMI_CODE_HOME"/sessions/*/*/agents/main/wire.jsonl',
    id: /\/([\w-]+)\/agents\/main\/wire\.jsonl/,
  },
};
