import { table } from "../../cli/format.ts";
import { usageError } from "../../cli/parse-flags.ts";
import { emptyList, status } from "../../cli/progress.ts";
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
      status.success(`Revoked ${connection.providerId}`);
      return { data: connection };
    }
    const connections = await listConnections(client);
    if (connections.length === 0)
      return emptyList({ connections }, "No connections. To add one, see: tangle hub connect --help");
    const rows = connections.map((one) => [one.id, one.providerId, one.accountDisplay, one.scopes?.length, one.health]);
    return { data: { connections }, text: table(["ID", "NAME", "SERVER", "TOOLS", "HEALTH"], rows) };
  },
});
