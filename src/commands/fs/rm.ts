import { flag } from "../../cli/flags.ts";
import { revealPath } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locatePath } from "../../client/files.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { REMOTE_PATH } from "./shared/arguments.ts";

export default clientCommand({
  args: { box: BOX, path: REMOTE_PATH },
  flags: { recursive: flag.boolean("Remove a folder with all that is in it", { short: "r" }) },
  examples: ["tangle fs rm my-box notes.txt", "tangle fs rm my-box build -r"],
  async run({ args, flags, client }) {
    const params = await locatePath(client, args.box, args.path);
    const { success, data } = await call(client, "DELETE /v1/sandboxes/{id}/runtime/fs/{path}", {
      params,
      query: { recursive: flags.recursive },
    });
    return { data: { success, ...data, path: args.path }, done: `Removed ${revealPath(data.path)}` };
  },
});
