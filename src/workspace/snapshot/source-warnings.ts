// What a source needs that does not come along with it.

import { posix } from "node:path";
import { shellQuote } from "../../base/shell.ts";
import { namePaths } from "../tree/paths.ts";
import { dependenciesOutside } from "./manifests.ts";
import type { Snapshot } from "./snapshot-types.ts";

async function dependencyWarnings(snapshot: Snapshot): Promise<string[]> {
  const outside = [...(snapshot.lacking?.dependencies ?? []), ...(await dependenciesOutside(snapshot))];
  if (outside.length === 0) return [];
  return [
    `These dependencies lie outside the project, so the sandbox lacks them: ${namePaths(outside)}. To bring one, install a copy of it, or give --from a folder that holds both.`,
  ];
}

function submoduleWarnings({ lacking, sourcePath, folderId }: Snapshot): string[] {
  if (!lacking?.submodules.length) return [];
  const where = sourcePath || folderId ? "in the source" : "in a clone, and give that to --from";
  return [
    `These submodules are empty in the sandbox: ${namePaths(lacking.submodules)}. To bring them, run \`git submodule update --init --recursive\` ${where}.`,
  ];
}

const MAX_FLAGS = 100;

function secretWarnings({ withheld = [], workdir = "" }: Snapshot): string[] {
  if (withheld.length === 0) return [];
  // Without ./, a name would match at any depth.
  const flags = withheld
    .slice(0, MAX_FLAGS)
    .map((path) => `--include ${shellQuote(`./${posix.relative(`/${workdir}`, `/${path}`)}`)}`);
  const rest = withheld.length > MAX_FLAGS ? " and so on, or name their folder" : "";
  return [
    `These files are credentials or decrypted by a git filter, so they stay out of the sandbox: ${namePaths(withheld)}. To bring them, add ${flags.join(" ")}${rest}`,
  ];
}

function operationWarnings({ unfinished }: Snapshot): string[] {
  if (!unfinished) return [];
  return [
    `A ${unfinished} is in progress in the source. The sandbox has the files as they are, but git there does not know of it, so finish it yourself.`,
  ];
}

export const sourceWarnings = async (snapshot: Snapshot): Promise<string[]> => [
  ...(snapshot.warnings ?? []),
  ...operationWarnings(snapshot),
  ...secretWarnings(snapshot),
  ...(await dependencyWarnings(snapshot)),
  ...submoduleWarnings(snapshot),
];
