import { EVERY, type Grant } from "../../../api/hub.ts";
import type { TurnRequest } from "../../../api/prompt.ts";
import type { Backend } from "../../../api/sandbox.ts";
import { type FlagValues, flag, usageError } from "../../../cli/flags.ts";
import type { Client } from "../../../client/client.ts";
import { isHosted, requireOurEngine } from "../../../client/hosted/fit.ts";
import { checkGrants, listConnections } from "../../../client/hub.ts";
import { mergeProfiles } from "../../../formats/profile/merge.ts";

export const CONNECTION_FLAGS = {
  connection: flag.string(
    "grant",
    "Give this turn Hub tools: `<connection>:<tool>,<tool>`, `<connection>:*` or `*:*`",
    {
      repeatable: true,
      format: {
        pattern: /^(\*:\*|[^\s:,*]+:[^\s,]+(,[^\s,]+)*)$/,
        expected: "<connection>:<tool>,<tool>, <connection>:* or *:*",
      },
    },
  ),
  allowWrites: flag.boolean(
    "Stop asking before those connections' writes, until `tangle hub permissions revert-writes`",
    { needs: "connection" },
  ),
  noHubKey: flag.boolean("Has no effect: tangle never mints a Hub key"),
};

type ConnectionFlags = FlagValues<typeof CONNECTION_FLAGS>;

export function parseGrant(text: string): Grant {
  const colon = text.indexOf(":");
  return { connectionId: text.slice(0, colon), capabilities: text.slice(colon + 1).split(",") };
}

export function checkConnectionFlags({ connection, allowWrites }: ConnectionFlags): void {
  if (!allowWrites || !connection.includes(`${EVERY}:${EVERY}`)) return;
  throw usageError("--allow-writes cannot be used with --connection '*:*'", {
    nextStep: "Name each connection that may be written to.",
    fix: "tangle hub connections",
  });
}

/** The one public way to grant a hosted connection is in a profile, by id. */
async function hostedGrants(client: Client, grants: Grant[]): Promise<Grant[]> {
  const known = await listConnections(client);
  return grants.flatMap(({ connectionId: wanted, capabilities }) => {
    const meant = known.filter(({ id, providerId }) => [EVERY, id, providerId].includes(wanted));
    if (meant.length === 1 || (meant.length > 1 && wanted === EVERY))
      return meant.map(({ id }) => ({ connectionId: id, capabilities }));
    const what =
      meant.length > 1 ? `Several connections are of ${wanted}: give an id` : `There is no Hub connection ${wanted}`;
    throw usageError(what, { fix: "tangle hub connections" });
  });
}

/** What the flags add to a prompt's request. A grant that cannot be met is refused here, before a sandbox is made. */
export async function grantRequest(
  client: Client,
  { connection, allowWrites }: ConnectionFlags,
  backend: Backend | undefined,
): Promise<Partial<Pick<TurnRequest, "connections" | "allowWrites" | "backend">>> {
  const connections = connection.map(parseGrant);
  if (allowWrites) await requireOurEngine(client, "--allow-writes");
  if (await isHosted(client)) {
    if (connections.length === 0) return {};
    const profile = mergeProfiles(backend?.profile, { connections: await hostedGrants(client, connections) });
    return { backend: { ...backend, profile } };
  }
  const all = [...(backend?.profile?.connections ?? []), ...connections];
  if (all.length > 0) await checkGrants(client, all);
  return connections.length > 0 ? { connections, allowWrites } : {};
}
