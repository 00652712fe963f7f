import { formatSize } from "../../cli/format.ts";
import { warnOnce } from "../../cli/progress.ts";
import { download } from "../../client/transfer.ts";
import { namePaths } from "../../workspace/tree/paths.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { REMOTE_PATH } from "./shared/arguments.ts";

export default clientCommand({
  details:
    "A file is replaced only when all of it has arrived. A folder needs a new or empty folder, and comes without any `.git`, whose hooks and settings would run on this machine.",
  args: {
    box: BOX,
    remote: REMOTE_PATH,
    local: { description: "Where to put it on this machine", completes: "files" },
  },
  examples: ["tangle fs download my-box report.pdf .", "tangle fs download my-box dist build-output"],
  async run({ args, client }) {
    const data = await download(client, args.box, args.remote, args.local);
    if (data.leftOut?.length) warnOnce(`Left out ${namePaths(data.leftOut)}`);
    return { data, done: `Downloaded ${formatSize(data.size)} to ${data.localPath}` };
  },
});
