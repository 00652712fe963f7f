import { linkSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { errnoOf } from "./errors.ts";

/** Writes a file that only its owner can read. A reader, or a crash, meets the old text or the new and never a part. */
export function writePrivateFile(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const aside = `${path}.${crypto.randomUUID()}.tmp`;
  writeFileSync(aside, text, { mode: 0o600, flush: true });
  renameSync(aside, path);
}

/** The same, but false if the file exists. A link never replaces a file, so of two writers at once only one wins. */
export function createPrivateFile(path: string, text: string): boolean {
  const draft = `${path}.${crypto.randomUUID()}.draft`;
  writePrivateFile(draft, text);
  try {
    linkSync(draft, path);
    return true;
  } catch (thrown) {
    if (errnoOf(thrown) !== "EEXIST") throw thrown;
    return false;
  } finally {
    rmSync(draft);
  }
}
