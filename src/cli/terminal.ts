// What a stream can show. Touching `process.stdout` would double the time of `--help`, so only the width does.

export const STDIN = 0;
export const STDOUT = 1;
export const STDERR = 2;
export type OutputStream = typeof STDOUT | typeof STDERR;

export type Style = Record<"bold" | "dim" | "red" | "green" | "yellow" | "cyan", (text: string) => string>;
const PLAIN: Style = { bold: String, dim: String, red: String, green: String, yellow: String, cyan: String };

export const isTerminal = (fd: number): boolean => process.getBuiltinModule("node:tty").isatty(fd);
export const canAnimate = (stream: OutputStream): boolean => isTerminal(stream) && process.env.TERM !== "dumb";

export function styleFor(stream: OutputStream): Style {
  if (process.env.NO_COLOR || !canAnimate(stream)) return PLAIN;
  // With this set, picocolors does not look at `process.stdout` as it loads.
  const isForced = Boolean(process.env.FORCE_COLOR);
  if (!isForced) process.env.FORCE_COLOR = "1";
  const { createColors } = require("picocolors") as typeof import("picocolors");
  if (!isForced) delete process.env.FORCE_COLOR;
  return createColors(true);
}

export function terminalWidth(stream: OutputStream): number {
  return (isTerminal(stream) && process[stream === STDOUT ? "stdout" : "stderr"].columns) || 100;
}
