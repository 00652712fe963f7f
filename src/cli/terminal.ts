// What a stream can show. Loading node:tty and `process.stdout` would double the time of `--help`, so neither is used.

export const STDIN = 0;
export const STDOUT = 1;
export const STDERR = 2;
export type OutputStream = typeof STDOUT | typeof STDERR;

export type Style = Record<"bold" | "dim" | "red" | "green" | "yellow" | "cyan", (text: string) => string>;
const PLAIN: Style = { bold: String, dim: String, red: String, green: String, yellow: String, cyan: String };

/** What node:tty is built on. */
interface TtyBinding {
  isTTY(fd: number): boolean;
  TTY: new (fd: number) => { getWindowSize(size: number[]): void };
}
const tty = (): TtyBinding => (process as unknown as { binding(name: string): TtyBinding }).binding("tty_wrap");

export const isTerminal = (fd: number): boolean => tty().isTTY(fd);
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
  const size = [0, 0];
  if (isTerminal(stream)) new (tty().TTY)(stream).getWindowSize(size);
  return size[0] || 100;
}
