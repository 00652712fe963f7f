// The Hub connections that nodes need.

import { CONNECTION_NAME } from "../../../api/hub.ts";
import { TangleError } from "../../../base/errors.ts";
import { shellQuote } from "../../../base/shell.ts";
import type { Client } from "../../../client/client.ts";
import { checkGrants, listConnections } from "../../../client/hub.ts";
import type { AgentNode } from "../../../formats/graph/graph.ts";

/** `connect` asks on the terminal for one that is missing. */
export async function requireConnections(
  client: Client,
  nodes: AgentNode[],
  connect?: (name: string) => Promise<void>,
): Promise<void> {
  const needed = new Set(nodes.flatMap(({ needs = [] }) => needs));
  const known = needed.size > 0 ? await listConnections(client) : [];
  const missing = [...needed].filter((name) => !known.some(({ id, providerId }) => [id, providerId].includes(name)));
  if (missing.length > 0 && !(connect && missing.every((name) => CONNECTION_NAME.pattern.test(name)))) {
    const needy = nodes.filter(({ needs }) => needs?.some((name) => missing.includes(name))).map(({ id }) => id);
    throw new TangleError("CONNECTION_REQUIRED", `There is no Hub connection ${missing.join(" or ")}`, {
      cause: `it is among the needs of ${needy.slice(0, 10).join(", ")}`,
      nextStep: "Connect its MCP server, by command or with --url, then run the graph again.",
      fix: missing.map((name) => `tangle hub connect ${shellQuote(name)} -- <command>`).join(" && "),
      details: { providers: missing },
    });
  }
  for (const name of missing) await connect?.(name);
  const grants = nodes.flatMap(({ profile }) => profile?.connections ?? []);
  for (const grant of new Map(grants.map((one) => [JSON.stringify(one), one])).values())
    await checkGrants(client, [grant]);
}
