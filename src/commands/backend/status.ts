import { command } from "../../cli/command.ts";
import { STDOUT, styleFor } from "../../cli/terminal.ts";
import { backendDetails } from "../../cli/views/backend.ts";
import { getBackendStatus } from "../../client/backend.ts";
import { connect } from "../../client/client.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: [
    "The agent and model are those that a prompt with no flags would get. The version is the agent's own answer, inside the sandbox.",
  ],
  args: { box: BOX },
  examples: ["tangle backend status my-box"],
  async run({ args, ...context }) {
    const backend = await getBackendStatus(connect(context), args.box);
    return { data: backend, text: backendDetails(backend, styleFor(STDOUT)) };
  },
});
