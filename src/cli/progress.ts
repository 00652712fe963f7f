// Status lines and the spinner, all on stderr.

import { createConsola, LogLevels, type LogObject } from "consola/core";
import type { CommonEvent, LoggedEvent } from "../api/run.ts";
import type { Outcome } from "./command.ts";
import { formatDuration, table, truncate } from "./format.ts";
import { clearTransient, noted, printNote, showTransient } from "./output.ts";
import { oneLine, sanitise } from "./sanitise.ts";
import { canAnimate, STDERR, styleFor, terminalWidth } from "./terminal.ts";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const { cyan, dim, green, red, yellow } = styleFor(STDERR);
const MARKS: Partial<Record<LogObject["type"], string>> = { success: green("✓"), warn: yellow("!"), fail: red("✗") };

/** `status.info`, `.success`, `.warn` and `.fail`. Messages are sanitised. */
export const status = createConsola({
  level: LogLevels.info,
  throttle: 0,
  reporters: [{ log: ({ type, args }) => printNote(`${MARKS[type] ?? cyan("•")} ${sanitise(args.join(" "))}`) }],
});

/** Warns once, however many sandboxes the command makes. The document of `--json` gets it too, in `warnings`. */
export function warnOnce(message: string): void {
  if (!noted.warnings.has(message)) status.warn(message);
  noted.warnings.add(message);
}

/** The outcome of a listing that found nothing: only `--json` prints on stdout. */
export function emptyList(data: unknown, hint: string): Outcome {
  status.info(hint);
  return { data };
}

/** A table of `rows`, or else `hint`. */
export const listing = (data: unknown, headings: string[], rows: unknown[][], hint: string): Outcome =>
  rows.length > 0 ? { data, text: table(headings, rows) } : emptyList(data, hint);

/** On a terminal, redraws the lines that `frame` gives, cut to its width, until it is disposed of. */
export function animate(frame: () => string[] | undefined, everyMs = 200): Disposable {
  function draw(): void {
    const lines = frame()?.map((line) => truncate(line, terminalWidth(STDERR) - 1));
    if (lines) showTransient(lines.join("\n"));
  }
  const timer = canAnimate(STDERR) ? setInterval(draw, everyMs).unref() : undefined;
  return {
    [Symbol.dispose]() {
      clearInterval(timer);
      clearTransient();
    },
  };
}

export interface Spinner extends Disposable {
  /** Names the wait. Where nothing can animate, it shows nothing. */
  show(label: string): void;
  /** Names a step: animated on a terminal, a plain line elsewhere. */
  step(label: string): void;
  /** Shows the last line of some running output beside the label. */
  trail(output: string): void;
  /** Shows the steps, output and warnings that all work reports, and ignores any other event. */
  follow(update: LoggedEvent): void;
}

/** Hold it with `using`, so that it is erased however the work ends. */
export function createSpinner(): Spinner {
  let current = { label: "", trail: "", since: 0 };
  let frame = 0;
  const animation = animate(() => {
    if (!current.label) return undefined;
    const seconds = Math.floor((performance.now() - current.since) / 1000);
    const parts = [current.label, seconds > 0 && formatDuration(seconds * 1000), current.trail].filter(Boolean);
    return [`${cyan(FRAMES.charAt(frame++ % FRAMES.length))} ${dim(parts.join(" · "))}`];
  }, 80);
  function show(label: string): void {
    current = { label: oneLine(label), trail: "", since: performance.now() };
  }
  const step = (label: string): void => (canAnimate(STDERR) ? show(label) : status.info(label));
  function trail(output: string): void {
    const lines = output.trimEnd().split(/[\r\n]/);
    current.trail = oneLine(lines.at(-1) || current.trail);
  }
  function follow(update: LoggedEvent): void {
    const { event, data } = update as CommonEvent;
    if (event === "progress") step(data.message);
    else if (event === "output") trail(data.text);
    else if (event === "warning") warnOnce(data.message);
  }
  return { ...animation, show, step, trail, follow };
}
