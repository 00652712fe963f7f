import { openSync, statSync } from "node:fs";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { tangleHome } from "../../base/local-engine.ts";
import { command } from "../../cli/command.ts";
import { usageError } from "../../cli/flags.ts";
import { warnOnce } from "../../cli/progress.ts";
import { restoreServer } from "../../server/team/backup.ts";
import { withArchive } from "./shared/archive.ts";

const STDIN = 0;

function open(file: string): number {
  if (file === "-" && process.stdin.isTTY) throw usageError("With -, the backup comes from stdin, which is a terminal");
  if (file === "-") return STDIN;
  if (!statSync(file, { throwIfNoEntry: false })) throw new TangleError("NOT_FOUND", `There is no file ${file}`);
  return openSync(file, "r");
}

export default command({
  details:
    "It fills a Tangle home that no server has used, and overwrites nothing. Start the server on that home afterwards. Keys work as they did when the backup was made, so revoke again any that were revoked since.",
  args: { file: { description: "A file from `tangle serve backup`, or - for stdin" } },
  examples: ["tangle serve restore tangle-backup.tar.gz"],
  async run({ args: { file }, signal }) {
    const { createdAt, users, problems } = await withArchive(signal, async (until) =>
      restoreServer(tangleHome(), open(file), until),
    );
    problems.forEach(warnOnce);
    return { data: { createdAt, users }, done: `Restored ${plural(users.length, "user")}, as of ${createdAt}` };
  },
});
