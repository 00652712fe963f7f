import { flag } from "../../cli/flags.ts";
import { revealPath } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locatePath } from "../../client/files.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { REMOTE_PATH } from "./shared/arguments.ts";

export default clientCommand({
  args: { box: BOX, path: REMOTE_PATH },
  flags: { parents: flag.boolean("Make the folders above it too, and accept one that exists", { short: "p" }) },
  examples: ["tangle fs mkdir my-box data/raw -p"],
  async run({ args, flags, client }) {
    const params = await locatePath(client, args.box, args.path);
    const { success, data } = await call(client, "POST /v1/sandboxes/{id}/runtime/fs/mkdir/{path}", {
      params,
      query: { recursive: flags.parents },
    });
    return { data: { success, ...data, path: args.path }, done: `Made ${revealPath(data.path)}` };
  },
});
