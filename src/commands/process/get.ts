import { TangleError } from "../../base/errors.ts";
import { fields, formatAge } from "../../cli/format.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { PID, stateOf } from "./shared/view.ts";

export default clientCommand({
  args: { box: BOX, pid: PID },
  examples: ["tangle process get my-box 42"],
  async run({ args, client, style }) {
    const params = { ...(await locateSandbox(client, args.box)), pid: args.pid };
    const { data } = await call(client, "GET /v1/sandboxes/{id}/runtime/process/{pid}", { params });
    const facts = {
      PID: String(data.pid),
      Command: data.command,
      Folder: data.cwd,
      State: stateOf(data),
      Why: data.error && TangleError.fromWire(data.error).summary,
      Started: formatAge(data.startedAt),
    };
    const shown = Object.entries(facts).map(([label, value = ""]) => [label, oneLine(value)]);
    return { data, text: fields(Object.fromEntries(shown), style.dim) };
  },
});
