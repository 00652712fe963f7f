// biome-ignore-all lint/suspicious/noControlCharactersInRegex: keys and modes are control sequences
// Connects the user's terminal to one in a sandbox, and restores its modes afterwards.
import { constants } from "node:os";
import type { TerminalSize } from "../api/terminal.ts";
import { resetModes } from "../base/terminal-modes.ts";
import { writeText } from "./output.ts";
import { isTerminal, STDIN, STDOUT } from "./terminal.ts";

/** Ctrl-] as a byte, in the kitty protocol (pressed, with or without lock keys), and under modifyOtherKeys. */
const DETACH_KEY = /\x1d|\x1b\[(?:93[\d:]*|\d+:\d*:93);(?:5|69|133|197)(?::[12])?u|\x1b\[27;5;93~/;
const PASTE_MARK = /(\x1b\[20[01]~)/;
const PASTE_START = "\x1b[200~";
const ALTERNATE_SCREEN = /\x1b\[\?1049([hl])/g;
const FATAL_SIGNALS = ["SIGHUP", "SIGQUIT"] as const;

export const canAttach = (): boolean => isTerminal(STDIN) && isTerminal(STDOUT);

export const terminalSize = (): TerminalSize => ({
  cols: process.stdout.columns || 80,
  rows: process.stdout.rows || 24,
});

export interface Keyboard {
  onInput(text: string): void;
  onResize(size: TerminalSize): void;
  onDetach(): void;
}

/** Passes on what is typed, up to the detach key. Inside a paste, that key is only text. */
export function keyReader({ onInput, onDetach }: Omit<Keyboard, "onResize">): (text: string) => void {
  let pasting = false;
  return (text) => {
    let forwarded = "";
    let detachAt = -1;
    for (const piece of text.split(PASTE_MARK)) {
      if (PASTE_MARK.test(piece)) pasting = piece === PASTE_START;
      detachAt = pasting ? -1 : piece.search(DETACH_KEY);
      forwarded += detachAt < 0 ? piece : piece.slice(0, detachAt);
      if (detachAt >= 0) break;
    }
    if (forwarded) onInput(forwarded);
    if (detachAt >= 0) onDetach();
  };
}

export interface BorrowedTerminal extends Disposable {
  show(output: string): void;
}

/** Disposing restores the terminal, and so does any way out of the process but SIGKILL. */
export function borrowTerminal(keyboard: Keyboard): BorrowedTerminal {
  const { stdin, stdout } = process;
  const read = keyReader(keyboard);
  const resized = (): void => keyboard.onResize(terminalSize());
  const quit = (signal: (typeof FATAL_SIGNALS)[number]): never => process.exit(128 + constants.signals[signal]);
  let onAlternateScreen = false;

  function write(text: string): void {
    try {
      writeText(STDOUT, text);
    } catch {
      // The window has gone.
      keyboard.onDetach();
    }
  }

  function restore(): void {
    process.off("exit", restore);
    for (const signal of FATAL_SIGNALS) process.off(signal, quit);
    stdout.off("resize", resized);
    stdin.off("data", read).pause();
    // What an interface drew below its cursor would mix with the next lines.
    write(`${resetModes(onAlternateScreen)}\x1b[J\r\n`);
    stdin.setRawMode(false);
  }

  process.on("exit", restore);
  for (const signal of FATAL_SIGNALS) process.on(signal, quit);
  stdout.on("resize", resized);
  stdin.setRawMode(true).setEncoding("utf8");
  stdin.on("data", read).on("end", keyboard.onDetach).on("error", keyboard.onDetach);
  // The user's own lines scroll out of the way, instead of being drawn over.
  write("\n".repeat(terminalSize().rows - 1));
  return {
    show(output) {
      for (const [, action] of output.matchAll(ALTERNATE_SCREEN)) onAlternateScreen = action === "h";
      write(output);
    },
    [Symbol.dispose]: restore,
  };
}
