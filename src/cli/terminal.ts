// What a stream can show. Touching `process.stdout` costs milliseconds, so only a real terminal pays for it.
import { isatty } from "node:tty";

export const STDIN = 0;
export const STDOUT = 1;
export const STDERR = 2;
export type OutputStream = typeof STDOUT | typeof STDERR;

export type Style = Record<"bold" | "dim" | "red" | "green" | "yellow" | "cyan", (text: string) => string>;
const PLAIN: Style = { bold: String, dim: String, red: String, green: String, yellow: String, cyan: String };

export const isTerminal = (fd: number): boolean => isatty(fd);
export const canAnimate = (stream: OutputStream): boolean => isatty(stream) && process.env.TERM !== "dumb";

export function styleFor(stream: OutputStream): Style {
  if (process.env.NO_COLOR || !canAnimate(stream)) return PLAIN;
  // Loaded here because importing picocolors touches `process.stdout`.
  return (require("picocolors") as typeof import("picocolors")).createColors(true);
}

export function terminalWidth(stream: OutputStream): number {
  return (isatty(stream) && (stream === STDOUT ? process.stdout : process.stderr).columns) || 100;
}
