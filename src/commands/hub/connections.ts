import { usageError } from "../../cli/flags.ts";
import { listing } from "../../cli/progress.ts";
import { listConnections, revokeConnection } from "../../client/hub.ts";
import { clientCommand } from "../shared/command.ts";

export default clientCommand({
  details:
    "Revoking ends the server and deletes its credentials, policies and approvals. No command prints a credential.",
  args: {
    action: { description: "`list`, which is the default, or `revoke`", optional: true },
    connection: { description: "The id or name of the connection to revoke", optional: true },
  },
  examples: ["tangle hub connections", "tangle hub connections revoke notes"],
  check({ args: { action = "list", connection } }) {
    if (action === (connection ? "revoke" : "list")) return;
    throw usageError("Give no arguments to list connections, or revoke and one connection", {
      fix: "tangle hub connections --help",
    });
  },
  async run({ args, client }) {
    if (args.connection) {
      const { connection } = await revokeConnection(client, args.connection);
      return { data: connection, done: `Revoked ${connection.providerId}` };
    }
    const connections = await listConnections(client);
    const rows = connections.map((one) => [one.id, one.providerId, one.accountDisplay, one.scopes?.length, one.health]);
    const hint = "No connections. To add one, see: tangle hub connect --help";
    return listing({ connections }, ["ID", "NAME", "SERVER", "TOOLS", "HEALTH"], rows, hint);
  },
});
