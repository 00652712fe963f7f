// Status lines and the spinner, all on stderr.
import { createConsola, LogLevels, type LogObject } from "consola/core";
import { formatDuration, truncate } from "./format.ts";
import { clearTransient, printNote, showTransient, warningsGiven } from "./output.ts";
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
  if (!warningsGiven.has(message)) status.warn(message);
  warningsGiven.add(message);
}

export interface Spinner {
  /** Names the wait. Where nothing can animate, it shows nothing. */
  show(label: string): void;
  /** Names a step: animated on a terminal, a plain line elsewhere. */
  step(label: string): void;
  /** Shows the last line of some running output beside the label. */
  trail(output: string): void;
  [Symbol.dispose](): void;
}

/** Hold it with `using`, so that it is erased however the work ends. */
export function createSpinner(): Spinner {
  const animated = canAnimate(STDERR);
  let current = { label: "", trail: "", since: 0 };
  let frame = 0;
  const draw = (): void => {
    if (!current.label) return;
    const seconds = Math.floor((performance.now() - current.since) / 1000);
    const parts = [current.label, seconds > 0 && formatDuration(seconds * 1000), current.trail].filter(Boolean);
    const line = truncate(parts.join(" · "), terminalWidth(STDERR) - 3);
    showTransient(`${cyan(FRAMES.charAt(frame++ % FRAMES.length))} ${dim(line)}`);
  };
  const timer = animated ? setInterval(draw, 80).unref() : undefined;
  const show = (label: string): void => {
    current = { label: oneLine(label), trail: "", since: performance.now() };
  };
  return {
    show,
    step: (label) => (animated ? show(label) : status.info(label)),
    trail(output) {
      const last = output
        .trimEnd()
        .split(/[\r\n]/)
        .at(-1);
      if (last) current.trail = oneLine(last);
    },
    [Symbol.dispose]() {
      clearInterval(timer);
      clearTransient();
    },
  };
}
