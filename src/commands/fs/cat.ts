import { isUtf8 } from "node:buffer";
import { shellJoin } from "../../base/shell.ts";
import { usageError } from "../../cli/flags.ts";
import { writeBytes } from "../../cli/output.ts";
import { createSanitiser } from "../../cli/sanitise.ts";
import { isTerminal, STDOUT } from "../../cli/terminal.ts";
import { actOnFiles } from "../../client/files.ts";
import { openRemote } from "../../client/transfer.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { REMOTE_PATH } from "./shared/arguments.ts";

export default clientCommand({
  details:
    "The bytes are printed as they are, except that a terminal gets no control sequences. `--json` takes up to 16 MiB, and gives what is not text as base64.",
  args: { box: BOX, path: REMOTE_PATH },
  examples: ["tangle fs cat my-box README.md"],
  async run({ args: { box, path }, client, globals, signal }) {
    if (globals.json) {
      const { content } = await actOnFiles(client, box, "read", { path, encoding: "base64" });
      const bytes = Buffer.from(content, "base64");
      return { data: isUtf8(bytes) ? { path, content: bytes.toString() } : { path, content, encoding: "base64" } };
    }
    const { isDir, bytes } = await openRemote(client, box, path);
    if (isDir) throw usageError(`${path} is a folder`, { fix: shellJoin(["tangle", "fs", "ls", box, path]) });
    const [decoder, clean] = [new TextDecoder(), isTerminal(STDOUT) && createSanitiser()];
    for await (const chunk of bytes)
      await writeBytes(STDOUT, clean ? Buffer.from(clean(decoder.decode(chunk, { stream: true }))) : chunk, signal);
    return { data: undefined };
  },
});
