import { flag } from "../../cli/flags.ts";
import { brief, formatAge } from "../../cli/format.ts";
import { listing } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { stateOf } from "./shared/view.ts";

export default clientCommand({
  details:
    "These are the processes from `process spawn`. One that has ended is listed for an hour, or until the engine stops.",
  args: { box: BOX },
  flags: { running: flag.boolean("Leave out those that have ended") },
  examples: ["tangle process list my-box --running"],
  async run({ args, flags, client }) {
    const params = await locateSandbox(client, args.box);
    const all = (await call(client, "GET /v1/sandboxes/{id}/runtime/process", { params })).data;
    const data = all.filter(({ running }) => running || !flags.running);
    const rows = data.map((one) => [one.pid, stateOf(one), formatAge(one.startedAt), brief(one.command, 60)]);
    return listing(data, ["PID", "STATE", "STARTED", "COMMAND"], rows, "There are no processes");
  },
});
