import type { FileEntry } from "../../api/files.ts";
import { flag } from "../../cli/flags.ts";
import { columns } from "../../cli/format.ts";
import { printNote } from "../../cli/output.ts";
import { oneLine, revealPath } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locatePath } from "../../client/files.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { REMOTE_PATH } from "./shared/arguments.ts";

const nameOf = ({ name, isDir }: FileEntry): string => revealPath(isDir ? `${name}/` : name);

function detailsOf({ isDir, isSymlink, mode, owner, group, size, modTime }: FileEntry): string[] {
  const permissions = [..."rwxrwxrwx"].map((letter, at) => (mode & (0o400 >> at) ? letter : "-")).join("");
  return [`${isDir ? "d" : isSymlink ? "l" : "-"}${permissions}`, owner, group, size, modTime].map((cell) =>
    oneLine(String(cell)),
  );
}

export default clientCommand({
  args: { box: BOX, path: { ...REMOTE_PATH, optional: true } },
  flags: {
    long: flag.boolean("Show modes, owners, sizes and times", { short: "l" }),
    all: flag.boolean("Include names that start with a dot", { short: "a" }),
  },
  examples: ["tangle fs ls my-box", "tangle fs ls my-box src -l -a"],
  async run({ args: { box, path = "." }, flags, client }) {
    const params = await locatePath(client, box, path);
    const { entries, total } = (await call(client, "GET /v1/sandboxes/{id}/runtime/fs/list/{path}", { params })).data;
    const isNamed = ({ name }: FileEntry): boolean => total === 1 && path.split("/").at(-1) === name;
    const data = entries.filter((entry) => flags.all || !entry.name.startsWith(".") || isNamed(entry));
    // Not `warnOnce`, which would turn the list into an object.
    if (total > entries.length) printNote(`These are the first ${entries.length} of ${total}`);
    return { data, text: columns(data.map((entry) => [...(flags.long ? detailsOf(entry) : []), nameOf(entry)])) };
  },
});
