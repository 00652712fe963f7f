// Terminals in a sandbox, as the API and its sockets describe them.
import type { WireError } from "../base/errors.ts";
import type { HarnessId } from "../base/names.ts";
import type { Usage } from "./usage.ts";

export interface TerminalSize {
  cols: number;
  rows: number;
}

interface TerminalIdentity {
  sandboxId: string;
  sessionId: string;
  /** Absent for a shell. */
  harness?: HarnessId;
  startedAt: string;
  /** Tells apart the terminals that one session has had. */
  incarnationId: string;
  warnings?: string[];
}

export interface RunningTerminal extends TerminalIdentity {
  state: "running";
  streamUrl: string;
  webUrl: string;
}

export interface TerminalEnding {
  /** `stopped`: by us or on request. `lost`: with its sandbox or engine. */
  reason: "exited" | "stopped" | "lost";
  exitCode?: number;
  error?: WireError;
}

export interface ExitedTerminal extends TerminalIdentity, TerminalEnding {
  state: "exited";
  usage?: Usage;
  /** Null when unknown. */
  costUsd?: number | null;
}

export type TerminalStatus = RunningTerminal | ExitedTerminal;

/** A viewer sends these as JSON text, `init` first. */
export type ViewerFrame = ({ type: "init" | "resize" } & TerminalSize) | { type: "input"; data: string };

/** Sent as JSON text, between binary frames of output. Each of those holds whole characters and sequences. */
export type ControlFrame = ({ type: "size"; viewers: number } & TerminalSize) | ({ type: "exit" } & ExitedTerminal);

/** An entry of GET …/runtime/agents/sessions. */
export interface SessionSummary {
  sessionId: string;
  kind: "interactive" | "headless" | "shell";
  /** Of its latest turn or terminal. */
  state: "running" | "completed" | "failed" | "interrupted" | TerminalEnding["reason"];
  harness?: HarnessId;
  model?: string;
  /** Over all its turns and terminals. Null when unknown. */
  costUsd: number | null;
  viewers?: number;
  webUrl?: string;
}

const KEYBOARD_OFF = "\x1b[<99u\x1b[>4m";
const MODES_OFF = [1, 5, 6, 9, 45, 66, 1000, 1002, 1003, 1004, 1005, 1006, 1007, 1015, 1016, 2004, 2026];

/** Undoes all that a sandbox's output may have switched on, and leaves the cursor where it is. */
export function resetModes(leaveAlternateScreen: boolean): string {
  // Each screen has its own keyboard mode.
  const leave = leaveAlternateScreen ? `${KEYBOARD_OFF}\x1b[?1049l` : "";
  const modes = MODES_OFF.map((mode) => `\x1b[?${mode}l`).join("");
  const drawing = "\x1b[0m\x1b(B\x0f\x1b]8;;\x1b\\\x1b[4l\x1b[?7h\x1b[?25h\x1b[0 q\x1b>";
  return `${leave}${KEYBOARD_OFF}\x1b7${modes}\x1b[r\x1b8${drawing}`;
}
