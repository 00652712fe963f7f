// The one place where files that people write are read, however their editor saved them.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { type ErrorCode, errnoOf, messageOf, TangleError } from "../base/errors.ts";
import { LIMITS } from "../base/names.ts";

const MAX_NESTING = 100;
const READ_FAILURES: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder",
  EACCES: "permission is denied",
};

export class NotText extends TangleError {}

/** A shell leaves the `~` of `--from=~/app` alone. */
export const resolveUserPath = (path: string): string => resolve(path.replace(/^~(?=\/|$)/, () => homedir()));

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length;

export function tooLarge(name: string, limitBytes: number): TangleError {
  const limit = limitBytes >= 2 ** 20 ? `${limitBytes / 2 ** 20} MiB` : `${limitBytes} bytes`;
  return new TangleError("LIMIT_EXCEEDED", `${name} is too large`, { cause: `the limit is ${limit}` });
}

const ENCODING_BY_MARK: Record<string, string> = { "255,254": "utf-16le", "254,255": "utf-16be" };

/** Text is UTF-8, unless its byte order mark says UTF-16. */
function decode(bytes: Uint8Array, name: string): string {
  const notText = (cause: string): NotText =>
    new NotText("FILE_INVALID", `${name} is not valid text`, { cause, nextStep: "Save it as UTF-8." });
  const start = bytes.subarray(0, 2);
  if (start.includes(0)) throw notText("line 1 has a zero byte, as UTF-16 with no byte order mark does");
  const encoding = (ENCODING_BY_MARK[start.join()] ?? "utf-8") as Bun.Encoding;
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    const lossy = new TextDecoder(encoding).decode(bytes);
    throw notText(`line ${lineAt(lossy, lossy.indexOf("\ufffd"))} has bytes that are not ${encoding.toUpperCase()}`);
  }
}

/** Reads a stream such as stdin as text, giving up as soon as it passes the limit. */
export async function readUserStream(
  stream: AsyncIterable<Uint8Array>,
  name: string,
  limitBytes: number,
): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > limitBytes) throw tooLarge(name, limitBytes);
    chunks.push(chunk);
  }
  return decode(Buffer.concat(chunks), name);
}

/** The file's text, without a byte order mark and with "\n" for every line ending. */
export async function readUserText(path: string, limitBytes: number = LIMITS.inputFileBytes): Promise<string> {
  try {
    return await readUserStream(Bun.file(path).stream(), path, limitBytes);
  } catch (thrown) {
    throw readFailure(path, thrown);
  }
}

/** For a small file that has to be read before anything can be awaited. */
export function readUserTextSync(path: string): string {
  try {
    return decode(readFileSync(path), path);
  } catch (thrown) {
    throw readFailure(path, thrown);
  }
}

export const readUserJsonSync = (path: string): unknown => parseUserJson(readUserTextSync(path), path);

function readFailure(path: string, thrown: unknown): TangleError {
  if (thrown instanceof TangleError) return thrown;
  const cause = READ_FAILURES[errnoOf(thrown) ?? ""] ?? messageOf(thrown);
  return new TangleError("FILE_INVALID", `Cannot read ${path}`, { cause });
}

function nestsDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => nestsDeeperThan(child, levels - 1));
}

export const readUserJson = async (path: string): Promise<unknown> => parseUserJson(await readUserText(path), path);

export function parseUserJson(text: string, name: string, code: ErrorCode = "FILE_INVALID"): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (thrown) {
    // Every command reads its settings, and few meet a fault, so the second parser is loaded only now.
    const { adviceOn, findJsonFault } = require("./json-fault.ts") as typeof import("./json-fault.ts");
    const fault = findJsonFault(text);
    const cause = fault ? `line ${lineAt(text, fault.offset)}: expected ${fault.expected}` : messageOf(thrown);
    throw new TangleError(code, `${name} is not valid JSON`, { cause, nextStep: fault && adviceOn(text, fault) });
  }
  if (!nestsDeeperThan(value, MAX_NESTING)) return value;
  throw new TangleError("LIMIT_EXCEEDED", `${name} nests too deeply`, { cause: `the limit is ${MAX_NESTING} levels` });
}
