// People write tokens into the scripts on their PATH, and keep files of them there. A sandbox is shown a copy without.
import { chmodSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tryRead } from "../../base/try-read.ts";
import { type CredentialSign, withoutCredentials } from "../../workspace/source/credentials.ts";
import { namePaths } from "../../workspace/tree/paths.ts";

export function hideSecrets(files: Map<string, CredentialSign>, dir: string): { flags: string[]; warnings: string[] } {
  const flags = [...files].flatMap(([file, sign], index) => {
    const text = tryRead(() => readFileSync(file, "latin1")) ?? "";
    const copy = join(dir, `tool-${index}`);
    rmSync(copy, { force: true });
    writeFileSync(copy, text.startsWith("#!") ? withoutCredentials(text, sign) : "", "latin1");
    // What the sandbox's user could not read stays so.
    chmodSync(copy, statSync(file).mode & 0o777);
    return ["--ro-bind", copy, file];
  });
  const warning = `These files on your PATH hold credentials, which stay out of the sandbox: ${namePaths([...files.keys()])}`;
  return { flags, warnings: files.size > 0 ? [warning] : [] };
}
