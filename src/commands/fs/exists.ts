import { call } from "../../client/call.ts";
import { locatePath } from "../../client/files.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { REMOTE_PATH } from "./shared/arguments.ts";

export default clientCommand({
  details: "A missing path exits 1, but 0 with `--json`.",
  args: { box: BOX, path: REMOTE_PATH },
  examples: ["tangle fs exists my-box dist/index.js"],
  async run({ args: { box, path }, client, globals }) {
    const params = await locatePath(client, box, path);
    const { exists } = (await call(client, "GET /v1/sandboxes/{id}/runtime/fs/exists/{path}", { params })).data;
    return { data: { path, exists }, text: exists ? "exists" : "not found", exitCode: exists || globals.json ? 0 : 1 };
  },
});
