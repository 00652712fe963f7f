import { fields } from "../../cli/format.ts";
import { revealPath } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locatePath } from "../../client/files.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { REMOTE_PATH } from "./shared/arguments.ts";

export default clientCommand({
  args: { box: BOX, path: REMOTE_PATH },
  examples: ["tangle fs stat my-box package.json"],
  async run({ args, client, style }) {
    const params = await locatePath(client, args.box, args.path);
    const { data } = await call(client, "GET /v1/sandboxes/{id}/runtime/fs/stat/{path}", { params });
    const facts = {
      Path: data.path,
      Type: data.type,
      Target: data.target,
      Size: `${data.size} bytes`,
      Mode: data.mode.toString(8).padStart(4, "0"),
      Owner: `${data.owner}:${data.group}`,
      Modified: data.modTime,
      Accessed: data.accessTime,
    };
    const shown = Object.entries(facts).map(([label, value = ""]) => [label, revealPath(value)]);
    return { data, text: fields(Object.fromEntries(shown), style.dim) };
  },
});
