import { closeSync, existsSync, fsyncSync, openSync, renameSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { tangleHome } from "../../base/local-engine.ts";
import { command } from "../../cli/command.ts";
import { usageError } from "../../cli/flags.ts";
import { isTerminal, STDOUT } from "../../cli/terminal.ts";
import { type Backup, backUpServer } from "../../server/team/backup.ts";
import { withTempFolder } from "../../workspace/tree/remove.ts";
import { withArchive } from "./shared/archive.ts";

/** The file has its name only once it is whole. */
function backUpTo(path: string, signal: AbortSignal): Promise<Backup> {
  if (existsSync(path)) throw new TangleError("CONFLICT", `${path} exists`, { nextStep: "Name a new file." });
  return withTempFolder(dirname(path), async (folder) => {
    const partial = join(folder, "backup");
    const file = openSync(partial, "wx", 0o600);
    const backup = await backUpServer(tangleHome(), file, signal);
    fsyncSync(file);
    closeSync(file);
    renameSync(partial, path);
    return backup;
  });
}

export default command({
  details: [
    "Run it on the server's machine, whether or not the server is running. It holds the keys' hashes, roles, config.json and every user's runs, sandboxes and secrets, so keep it private.",
    "Files that are only in a running pod or a Docker volume are not in it. It needs GNU tar.",
  ],
  args: { file: { description: "The new .tar.gz file, or - for stdout" } },
  examples: ["tangle serve backup tangle-backup.tar.gz"],
  async run({ args: { file }, globals, signal }) {
    if (file === "-" && (globals.json || isTerminal(STDOUT)))
      throw usageError("With -, the archive goes to stdout", { nextStep: "Send it to a file, and leave out --json." });
    if (file.endsWith("/")) throw usageError(`${file} is a folder`, { nextStep: "Name the new file." });
    const backup = await withArchive(signal, async (until) =>
      file === "-" ? backUpServer(tangleHome(), STDOUT, until) : backUpTo(resolve(file), until),
    );
    const { users, problems } = backup;
    if (problems.length === 0) return { data: backup, done: `Backed up ${plural(users.length, "user")}` };
    const what = `The backup was written, without ${plural(problems.length, "file")} that could not be read`;
    return {
      data: backup,
      failure: new TangleError("STATE_DAMAGED", what, { cause: problems.slice(0, 5).join("; ") }),
    };
  },
});
