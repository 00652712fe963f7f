// How agents are made to run the gate.

import { shellQuote } from "../../base/shell.ts";
import { BLOCKED, GATE_TIMEOUT_SECONDS, type HookEvent } from "../../channel/gate.ts";
import type { TurnSetup } from "../harness.ts";
import { profileDir } from "./files.ts";

export const gatePath = (turn: TurnSetup): string => `${profileDir(turn)}/gate`;

/** A gate that fails in any way blocks the call. */
export const gateCommand = (event: HookEvent, turn: TurnSetup): string =>
  shellQuote(gatePath(turn)) + (event === "PreToolUse" ? ` || exit ${BLOCKED}` : "");

/** The `hooks` setting of claude-code, which codex shares. */
export const hookTable = (events: HookEvent[], turn: TurnSetup): object =>
  Object.fromEntries(
    events.map((event) => [
      event,
      [{ hooks: [{ type: "command", command: gateCommand(event, turn), timeout: GATE_TIMEOUT_SECONDS }] }],
    ]),
  );

/** The start of a plugin. It defines `gate(event, fields)`, which resolves to the objection, if there is one. */
export const pluginPrelude = (
  events: HookEvent[],
  turn: TurnSetup,
): string => `import { execFile } from "node:child_process";

const gate = (event, fields) => new Promise((resolve) => {
  if (!${JSON.stringify(events)}.includes(event)) return resolve();
  const child = execFile(${JSON.stringify(gatePath(turn))}, (error, _, stderr) => resolve(error && (stderr || error.message)));
  child.stdin.on("error", () => {});
  child.stdin.end(JSON.stringify({ hook_event_name: event, cwd: ${JSON.stringify(turn.workspace)}, ...fields }));
});
`;
