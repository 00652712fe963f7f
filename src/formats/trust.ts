// A cloned project's files are somebody else's word, so what widens a sandbox waits for the user's.
import { readFileSync, realpathSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { writePrivateFile } from "../base/private-file.ts";
import { shellQuote } from "../base/shell.ts";
import { tryRead } from "../base/try-read.ts";

export interface ProjectText {
  path: string;
  text: string;
}

/** Its folder counts, and not where a link leads: another project could link to a file that is trusted. */
const recordOf = (home: string, path: string): string =>
  join(home, "trusted", Bun.SHA256.hash(join(realpathSync(dirname(path)), basename(path)), "hex"));
const fingerprintOf = (text: string): string => Bun.SHA256.hash(text, "hex");

export const trust = (home: string, { path, text }: ProjectText): void =>
  writePrivateFile(recordOf(home, path), fingerprintOf(text));
export const distrust = (home: string, { path }: ProjectText): void => rmSync(recordOf(home, path), { force: true });

/** The end of a sentence about the file, unless it is trusted. */
export function whyUntrusted(home: string, { path, text }: ProjectText): string | undefined {
  const recorded = tryRead(() => readFileSync(recordOf(home, path), "utf8"));
  if (recorded === undefined) return "is not trusted";
  return recorded === fingerprintOf(text) ? undefined : "has changed since you trusted it";
}

export const trustCommand = (folder: string): string => `tangle trust ${shellQuote(folder)}`;
