import { DEFAULTS } from "../../base/names.ts";
import { command } from "../../cli/command.ts";
import { createSpinner, status } from "../../cli/progress.ts";
import { STDOUT, styleFor } from "../../cli/terminal.ts";
import { mcpTable } from "../../cli/views/backend.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { getSandbox, locateRuntime } from "../../client/sandboxes.ts";
import { SecretStore } from "../../client/secrets.ts";
import { BOX, MILLISECONDS } from "../shared/flags.ts";
import { PROFILE_FLAGS, secretsFor, secretsGrantedTo } from "../shared/profile.ts";

export default command({
  details: [
    "Each server in the sandbox's profile is started or called from inside the sandbox, and asked for its tools. A server that fails is reported with the reason, and the exit code is still 0.",
  ],
  args: { box: BOX },
  flags: {
    secret: PROFILE_FLAGS.secret,
    timeout: {
      ...MILLISECONDS,
      short: "t",
      description: `How long a server may take. Unset: ${DEFAULTS.mcpTimeoutMs}`,
    },
  },
  examples: ["tangle backend mcp-status my-box"],
  async run({ args, flags, ...context }) {
    const client = connect(context);
    const sandbox = await getSandbox(client, args.box);
    // A secret that has since been deleted fails only the servers that need it.
    const granted = secretsGrantedTo(client, sandbox).filter((name) => new SecretStore().has(name));
    const secrets = await secretsFor(undefined, [...granted, ...flags.secret]);
    using spinner = createSpinner();
    spinner.show("Calling each server");
    const params = await locateRuntime(client, sandbox.id);
    const body = { secrets, timeoutMs: flags.timeout };
    const report = await call(client, "POST /v1/sandboxes/{id}/runtime/backend/mcp", { params, body });
    if (report.servers?.length) return { data: report, text: mcpTable(report.servers, styleFor(STDOUT)) };
    status.info("No MCP servers. They come from the profile given to: tangle sandbox create --profile");
    return { data: report };
  },
});
