import { formatSize } from "../../cli/format.ts";
import { revealPath } from "../../cli/sanitise.ts";
import { upload } from "../../client/transfer.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { REMOTE_PATH } from "./shared/arguments.ts";

export default clientCommand({
  details:
    "A file that is sent to a folder goes inside it. A folder's contents are merged into the remote folder, whole: nothing is left out, not even `.env` or what git ignores. Nothing is replaced until all has arrived and its SHA-256 is right.",
  args: {
    box: BOX,
    local: { description: "A file or folder on this machine", completes: "files" },
    remote: REMOTE_PATH,
  },
  examples: ["tangle fs upload my-box data.csv input/data.csv", "tangle fs upload my-box fixtures test/fixtures"],
  async run({ args, client }) {
    const data = await upload(client, args.box, args.local, args.remote);
    return { data, done: `Uploaded ${formatSize(data.size)} to ${revealPath(data.remotePath)}` };
  },
});
