// Every write goes straight to the descriptor and is complete when it returns, so exiting loses nothing.
import { errnoOf, messageOf, TangleError } from "../base/errors.ts";
import { isTerminal, type OutputStream, STDERR, STDOUT } from "./terminal.ts";

// Loading node:fs takes a good part of the time of `--version`, so it waits until it is needed.
const fs = (): typeof import("node:fs") => process.getBuiltinModule("node:fs");
const ERASE_LINE = "\r\x1b[2K";
const CURSOR_UP = "\x1b[A";

/** Whoever was reading stdout has gone, as `head` does. */
export class OutputClosed extends Error {}

const writeFailure = (error: unknown): Error =>
  errnoOf(error) === "EPIPE"
    ? new OutputClosed()
    : new TangleError("INVALID_STATE", "The output could not be written", { cause: messageOf(error) });

let transientLines = 0;
let cursorMidLine = false;
let stdoutMidLine = false;
let transientIsHeld = false;

function writeAll(stream: OutputStream, text: string): void {
  const bytes = Buffer.from(text);
  for (let offset = 0; offset < bytes.length; ) {
    try {
      offset += fs().writeSync(stream, bytes, offset);
    } catch (error) {
      if (errnoOf(error) === "EAGAIN") Bun.sleepSync(1);
      // Losing the progress lines is no reason to stop the work.
      else if (stream === STDERR) return;
      else throw writeFailure(error);
    }
  }
}

const eraseTransient = (): string => ERASE_LINE + `${CURSOR_UP}${ERASE_LINE}`.repeat(Math.max(0, transientLines - 1));

export function clearTransient(): void {
  if (transientLines > 0) writeAll(STDERR, eraseTransient());
  transientLines = 0;
}

/** Keeps spinners off the terminal while a question is on it. */
export function holdTransient(): Disposable {
  clearTransient();
  transientIsHeld = true;
  return {
    [Symbol.dispose]() {
      transientIsHeld = false;
    },
  };
}

/** Draws lines on stderr that the next write erases. None may be wider than the terminal. */
export function showTransient(text: string): void {
  if (cursorMidLine || transientIsHeld) return;
  writeAll(STDERR, eraseTransient() + text);
  transientLines = text.split("\n").length;
}

export function writeText(stream: OutputStream, text: string): void {
  if (text === "") return;
  clearTransient();
  writeAll(stream, text);
  const isMidLine = !text.endsWith("\n");
  if (isTerminal(stream)) cursorMidLine = isMidLine;
  stdoutMidLine = isMidLine && stream === STDOUT;
}

export const printLine = (text: string): void => writeText(STDOUT, `${text}\n`);

/** As `printLine` without node:fs, for text that is all the process prints. */
export async function printAlone(text: string): Promise<void> {
  await Bun.write(Bun.stdout, `${text}\n`).catch((error) => Promise.reject(writeFailure(error)));
}

/** As after `2>&1`. */
function streamsAreJoined(): boolean {
  const [out, err] = [fs().fstatSync(STDOUT), fs().fstatSync(STDERR)];
  return out.dev === err.dev && out.ino === err.ino;
}

/** A line on stderr, kept apart from any unfinished line of stdout on the same terminal or in the same file. */
export function printNote(text: string): void {
  const needsBreak = isTerminal(STDERR) ? cursorMidLine : stdoutMidLine && streamsAreJoined();
  writeText(STDERR, `${needsBreak ? "\n" : ""}${text}\n`);
}

/** What the document of `--json` must hold however the command ends, even on a second Ctrl-C. */
export const noted: { warnings: Set<string>; runId?: string } = { warnings: new Set() };

/** Call it as soon as the command has a run, so that any later error names that run. */
export function noteRun({ id }: { id: string }): void {
  noted.runId = id;
}

/** JSON leaves DEL and the C1 controls bare, and terminals obey them. */
const escapeControls = (json: string): string =>
  json.replace(/[\x7f-\x9f]/g, (control) => `\\u00${control.charCodeAt(0).toString(16)}`);

export const printJson = (document: unknown): void => printLine(escapeControls(JSON.stringify(document, null, 2)));
export const printJsonLine = (value: unknown): void => printLine(escapeControls(JSON.stringify(value)));

/** For bulk output: waits for a slow reader without blocking signals or stdin. */
export async function writeBytes(stream: OutputStream, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
  for (let offset = 0; offset < bytes.length; ) {
    signal.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<number>();
    const abandon = (): void => reject(signal.reason);
    signal.addEventListener("abort", abandon);
    fs().write(stream, bytes, offset, bytes.length - offset, null, (error, count) =>
      error ? reject(error) : resolve(count),
    );
    try {
      offset += await promise;
    } catch (error) {
      if (errnoOf(error) === "EAGAIN") await Bun.sleep(1);
      else throw writeFailure(error);
    } finally {
      signal.removeEventListener("abort", abandon);
    }
  }
}
