import { command } from "../../cli/command.ts";
import { STDOUT, styleFor } from "../../cli/terminal.ts";
import { backendDetails } from "../../cli/views/backend.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: [
    "The agent and model are those that a prompt with no flags would get. The version is the agent's own answer, inside the sandbox.",
  ],
  args: { box: BOX },
  examples: ["tangle backend status my-box"],
  async run({ args, ...context }) {
    const client = connect(context);
    const params = await locateRuntime(client, args.box);
    const backend = await call(client, "GET /v1/sandboxes/{id}/runtime/backend", { params });
    return { data: backend, text: backendDetails(backend, styleFor(STDOUT)) };
  },
});
