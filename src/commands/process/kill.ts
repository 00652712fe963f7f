import { flag } from "../../cli/flags.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { PID } from "./shared/view.ts";

export default clientCommand({
  args: { box: BOX, pid: PID },
  flags: {
    signal: flag.string("name", "The signal, by name or number", { short: "s", default: "SIGTERM" }),
    tree: flag.boolean("Also send it to all that the process has started"),
  },
  examples: ["tangle process kill my-box 42 --tree", "tangle process kill my-box 42 -s SIGKILL"],
  async run({ args, flags: { signal, tree }, client }) {
    const params = { ...(await locateSandbox(client, args.box)), pid: args.pid };
    const { data } = await call(client, "DELETE /v1/sandboxes/{id}/runtime/process/{pid}", {
      params,
      query: { signal, tree },
    });
    return { data, done: data.killed ? `Sent ${data.signal} to ${data.pid}` : `Process ${data.pid} had already ended` };
  },
});
