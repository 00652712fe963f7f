// Choosing some files of a result: by their paths, or from a list.
import { posix, relative, resolve } from "node:path";
import type { ChangedFile, Changes } from "../../api/changes.ts";
import { TangleError } from "../../base/errors.ts";
import { answerTo, canAsk } from "../../cli/ask.ts";
import { type Argument, usageError } from "../../cli/flags.ts";
import { revealPath } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { targetOf } from "../../client/changes.ts";
import type { Client } from "../../client/client.ts";
import { globMatcher } from "../../workspace/tree/glob.ts";
import { isWithin, namePaths, within } from "../../workspace/tree/paths.ts";

export const PATHS_ARGUMENT = {
  description: "Only these files, folders or globs",
  optional: true,
  rest: "only after --",
  completes: "files",
} as const satisfies Argument;

/** A rename is taken whole. */
const pathsOf = (files: ChangedFile[]): string[] =>
  files.flatMap(({ path, oldPath }) => (oldPath ? [path, oldPath] : path));

/** As in git, a path starts at the current folder. One that matches nothing there may start at the top, as `diff` prints it. */
export async function pathsNamed(client: Client, changes: Changes, typed: string[], to?: string): Promise<string[]> {
  const root = await targetOf(client, changes, to);
  const matching = (glob: string): ChangedFile[] => {
    const matches = globMatcher(glob === "" ? "." : /^\*[^/]*$/.test(glob) ? glob : `/${glob}`);
    const filesWhere = (isWanted: (path: string) => boolean): ChangedFile[] =>
      changes.files.filter((file) => pathsOf([file]).some(isWanted));
    // A name such as `[id].tsx` is a pattern only if no file has it.
    const named = filesWhere(within([glob.replace(/\/+$/, "")]));
    return named.length > 0 ? named : filesWhere(matches);
  };
  return typed.flatMap((text) => {
    const here = resolve(text);
    const fromHere = isWithin(here, root) ? matching(relative(root, here)) : [];
    const found = fromHere.length > 0 || text.startsWith(".") ? fromHere : matching(posix.normalize(text));
    if (found.length > 0) return pathsOf(found);
    const cause = `it changed ${namePaths(changes.files.map(({ path }) => path)) || "none"}`;
    throw new TangleError("NOT_FOUND", `The result has no change to ${revealPath(text)}`, {
      cause,
      fix: "tangle diff --stat",
    });
  });
}

export async function pathsPicked({ files }: Changes, signal: AbortSignal | undefined): Promise<string[]> {
  if (!canAsk()) throw usageError("--pick needs a terminal", { nextStep: "Name the files after --." });
  if (files.length === 0) return [];
  const { multiselect } = await import("@clack/prompts");
  const options = files.map((file) => {
    const size = file.additions === null ? "binary" : `+${file.additions} -${file.deletions}`;
    return { value: file, label: `${revealPath(file.path)}  (${file.status}, ${size})` };
  });
  const message = "Which files? Space marks one, A marks all, and Enter applies them";
  return pathsOf(await answerTo(multiselect<ChangedFile>({ message, options, output: process.stderr, signal })));
}

/** `onto` is an earlier result that the user has. */
export const partOf = (client: Client, { id }: Changes, paths: string[], onto?: string): Promise<Changes> =>
  call(client, "POST /v1/changes/{id}/part", { params: { id }, body: { paths, onto } });
