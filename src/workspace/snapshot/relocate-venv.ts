// A Python environment has its own path in its scripts and editable installs, so a copy needs those rewritten.
import { readFile, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { walkTree } from "../tree/walk.ts";

const MAX_SCRIPT_BYTES = 256 * 1024;
const NAMES_PATHS = /^(bin(\/[^/]+)?|lib(\/[^/]+(\/site-packages(\/([^/]+\.pth|__editable__[^/]*\.py))?)?)?)$/s;

/** Valid as shell and as Python: the shell runs the interpreter that lies beside the script. */
const launcher = (python: string): string => `#!/bin/sh\n'''exec' "$(dirname -- "$0")/${python}" "$0" "$@"\n' '''`;

function relocate(text: string, path: string, venv: string, source: string): string {
  const interpreters = `#!${source}/${venv}/bin/`;
  const lines = text.split("\n").map((line, number) => {
    if (number === 0 && line.startsWith(interpreters)) return launcher(line.slice(interpreters.length));
    if (path.endsWith(".pth") && `${line}/`.startsWith(`${source}/`))
      return relative(dirname(join(source, path)), line);
    return line.replaceAll(`${source}/`, "/workspace/");
  });
  return lines.join("\n");
}

export async function relocateVenv(workspace: string, venv: string, source: string): Promise<void> {
  const root = join(workspace, venv);
  for await (const { path, stats } of walkTree(root, { skip: (path) => !NAMES_PATHS.test(path) })) {
    if (!stats.isFile() || stats.size > MAX_SCRIPT_BYTES || !(stats.mode & 0o200)) continue;
    const text = await readFile(join(root, path), "utf8");
    if (!text.includes(source) || text.includes("\0")) continue;
    await writeFile(join(root, path), relocate(text, `${venv}/${path}`, venv, source));
  }
}
