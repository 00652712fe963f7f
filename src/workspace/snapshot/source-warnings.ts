// What a source needs that does not come along with it.

import { existsSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { shellQuote } from "../../base/shell.ts";
import { tryRead } from "../../base/try-read.ts";
import { listTree, MODE, pathsWithMode } from "../git/objects.ts";
import { namePaths } from "../tree/paths.ts";
import { asObject, type Json, parseObject } from "./package-json.ts";
import type { Snapshot } from "./snapshot-types.ts";

/** A file above the source may be missing, unreadable or malformed, and none of that is the source's fault. */
const readObject = (file: string, parse: (text: string) => unknown): Json | undefined =>
  asObject(tryRead(() => parse(readFileSync(file, "utf8"))));

function listsPackage(root: string, folder: string): boolean {
  const { workspaces } = readObject(join(root, "package.json"), parseObject) ?? {};
  const { packages } = readObject(join(root, "pnpm-workspace.yaml"), Bun.YAML.parse) ?? {};
  const globs = [workspaces, asObject(workspaces)?.packages, packages].flat().filter((one) => typeof one === "string");
  const matching = globs.filter((glob) =>
    new Bun.Glob(glob.replace(/^!?(\.\/)?|\/$/g, "")).match(relative(root, folder)),
  );
  return matching.length > 0 && !matching.some((glob) => glob.startsWith("!"));
}

function packageWarnings({ sourcePath }: Snapshot): string[] {
  if (!sourcePath || !existsSync(join(sourcePath, "package.json"))) return [];
  for (let root = dirname(sourcePath); root !== dirname(root); root = dirname(root)) {
    if (!listsPackage(root, sourcePath)) continue;
    return [
      `${sourcePath} is one package of a workspace, whose lockfile, shared dependencies and other packages do not come along. To bring them, use --from ${shellQuote(root)}`,
    ];
  }
  return [];
}

async function submoduleWarnings({ layers, store, base }: Snapshot): Promise<string[]> {
  if (!layers.some((layer) => existsSync(join(layer, "workspace/.gitmodules")))) return [];
  const empty = pathsWithMode(await listTree({ gitDir: store }, base), MODE.submodule);
  if (empty.length === 0) return [];
  return [
    `These submodules are empty in the sandbox: ${namePaths(empty)}. To bring them, run \`git submodule update --init --recursive\` in a clone, and give that to --from.`,
  ];
}

const MAX_FLAGS = 100;

function secretWarnings({ withheld = [] }: Snapshot): string[] {
  if (withheld.length === 0) return [];
  // Without ./, a name would match at any depth.
  const flags = withheld.slice(0, MAX_FLAGS).map((path) => `--include ${shellQuote(`./${path}`)}`);
  const rest = withheld.length > MAX_FLAGS ? " and so on, or name their folder" : "";
  return [
    `These files are credentials or decrypted by a git filter, so they stay out of the sandbox: ${namePaths(withheld)}. To bring them, add ${flags.join(" ")}${rest}`,
  ];
}

export const sourceWarnings = async (snapshot: Snapshot): Promise<string[]> => [
  ...secretWarnings(snapshot),
  ...packageWarnings(snapshot),
  ...(await submoduleWarnings(snapshot)),
];
