// How agents are made to run the hook runner.

import { shellQuote } from "../../base/shell.ts";
import { BLOCKED, type HookEvent, RUNNER_TIMEOUT_SECONDS } from "../../channel/hook-policy.ts";
import type { TurnSetup } from "../harness.ts";
import { profileDir } from "./files.ts";

export const runnerPath = (turn: TurnSetup): string => `${profileDir(turn)}/hook-runner`;

/** A hook runner that fails in any way blocks the call. */
export const runnerCommand = (event: HookEvent, turn: TurnSetup): string =>
  shellQuote(runnerPath(turn)) + (event === "PreToolUse" ? ` || exit ${BLOCKED}` : "");

/** The `hooks` setting of claude-code, which codex shares. */
export const hookTable = (events: HookEvent[], turn: TurnSetup): object =>
  Object.fromEntries(
    events.map((event) => [
      event,
      [{ hooks: [{ type: "command", command: runnerCommand(event, turn), timeout: RUNNER_TIMEOUT_SECONDS }] }],
    ]),
  );

/** The start of a plugin. It defines `runHooks(event, fields)`, which resolves to the objection, if there is one. */
export const pluginPrelude = (
  events: HookEvent[],
  turn: TurnSetup,
): string => `import { execFile } from "node:child_process";

const runHooks = (event, fields) => new Promise((resolve) => {
  if (!${JSON.stringify(events)}.includes(event)) return resolve();
  const child = execFile(${JSON.stringify(runnerPath(turn))}, (error, _, stderr) => resolve(error && (stderr || error.message)));
  child.stdin.on("error", () => {});
  child.stdin.end(JSON.stringify({ hook_event_name: event, cwd: ${JSON.stringify(turn.workspace)}, ...fields }));
});
`;
