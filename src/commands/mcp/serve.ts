import { flag } from "../../cli/flags.ts";
import { getSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX, MILLISECONDS } from "../shared/flags.ts";

export default clientCommand({
  details:
    "Gives an MCP client tools to run commands and code in the sandbox, and to read, write, edit, list, search and diff its files. It speaks the protocol on stdin and stdout until stdin closes or it is interrupted. `tangle agent connect` prints the configuration for a client.",
  args: { box: BOX },
  flags: {
    session: flag.string("id", "Servers with the same session share the variables of `sandbox_run_code`", {
      short: "s",
      default: "mcp-local",
    }),
    name: flag.string("name", "The name that clients are told", { default: "tangle-sandbox" }),
    wait: { ...MILLISECONDS, default: 25_000, description: "Answer with a handle when a command takes longer" },
  },
  output: "text",
  examples: ["tangle mcp serve my-box", "tangle mcp serve my-box --session analysis --name data-box"],
  async run({ args, flags, client, signal }) {
    const [{ id }, { serveMcp }] = await Promise.all([getSandbox(client, args.box), import("../../mcp/server.ts")]);
    const options = { target: client.target, box: id, name: flags.name, sessionId: flags.session, waitMs: flags.wait };
    await serveMcp(options, signal);
    return { data: undefined };
  },
});
