// People write tokens into the scripts on their PATH, and keep files of them there. A sandbox is shown a copy without.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withoutCredentials } from "../../workspace/source/credentials.ts";
import { namePaths } from "../../workspace/tree/paths.ts";

export function hideSecrets(files: string[], dir: string): { flags: string[]; warnings: string[] } {
  const flags = files.flatMap((file, index) => {
    const text = readFileSync(file, "latin1");
    const copy = join(dir, `tool-${index}`);
    writeFileSync(copy, text.startsWith("#!") ? withoutCredentials(text) : "", { mode: 0o755, encoding: "latin1" });
    return ["--ro-bind", copy, file];
  });
  const warning = `These files on your PATH hold credentials, which stay out of the sandbox: ${namePaths(files)}`;
  return { flags, warnings: files.length > 0 ? [warning] : [] };
}
