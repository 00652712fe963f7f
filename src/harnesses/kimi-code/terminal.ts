import { posix } from "node:path";
import type { HarnessTerminal, TerminalLaunch, TurnSetup } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { asPlainTask, withJson } from "../terminal.ts";
import { configure } from "./configure.ts";
import { directives } from "./reader.ts";

const HISTORIES = '"$KIMI_CODE_HOME"/sessions/*/*/agents/main/wire.jsonl';

/** A headless turn binds its session's shell and files to the ACP connection. Left so, the interface has neither. */
const REBIND = `for file in ${HISTORIES}; do
  binding=$(grep '^{"type":"runtime.set_binding"' "$file" | tail -n 1 | sed -n 's/"runtimeId":"acp:[^"]*"/"runtimeId":"local"/p')
  [ -z "$binding" ] || printf '%s\\n' "$binding" >> "$file"
done`;

/** It has no argument for a first prompt. */
function launch(turn: TurnSetup): TerminalLaunch {
  const { workspace, resume, prompt } = turn;
  const configured = withExtras(configure(turn), turn);
  const key = `wd_${posix.basename(workspace)}_${Bun.SHA256.hash(workspace, "hex").slice(0, 12)}`;
  const trustFile = `${configured.env.KIMI_CODE_HOME}/workspace-trust/${key}`;
  return {
    ...withJson(configured, trustFile, { root: workspace, trustedAt: 1 }),
    args: ["--auto", ...configured.args, ...(resume ? ["--session", resume] : [])],
    paste: [asPlainTask(prompt), ...directives(turn)].join("\n\n"),
    prepare: resume && REBIND,
  };
}

export const terminal: HarnessTerminal = {
  launch,
  ready: /context: /,
  conversation: {
    script: `ls -t ${HISTORIES}`,
    id: /\/([\w-]+)\/agents\/main\/wire\.jsonl/,
  },
};
