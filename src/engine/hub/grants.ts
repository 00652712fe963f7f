// Which actions a turn may ask for, and the names that its agent knows them by.

import { EVERY, type Grant } from "../../api/hub.ts";
import type { TurnRequest } from "../../api/prompt.ts";
import { TangleError } from "../../base/errors.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";
import type { Harness } from "../../harnesses/harness.ts";
import type { Store } from "../store/store.ts";
import { currentApprovals, isFrom, type Requester } from "./approvals.ts";
import { type Action, actionsOf, findAction, findConnection, pathOf } from "./records.ts";

/** The MCP server under which an agent sees its Hub tools. */
export const HUB_SERVER_NAME = "hub";
/** Providers take 64 characters, of which agents use ten for `mcp__hub__`. */
const MAX_NAME_LENGTH = 54;
const MAX_REMINDER_LENGTH = 100_000;

export type Granted = ReadonlyMap<string, Action>;

function actionsIn(store: Store, { connectionId, capabilities }: Grant): Action[] {
  if (connectionId === EVERY && capabilities.every((name) => name === EVERY))
    return store.connections.all().flatMap(actionsOf);
  const connection = findConnection(store, connectionId);
  return capabilities.flatMap((name) => (name === EVERY ? actionsOf(connection) : findAction(connection, name)));
}

function nameFor(action: Action, alias: string | undefined, taken: Granted): string {
  const name = `${alias ?? action.connection.name}_${action.tool.name}`.replace(/[^\w-]/g, "_");
  if (name.length <= MAX_NAME_LENGTH && !taken.has(name)) return name;
  return `${name.slice(0, MAX_NAME_LENGTH - 9)}_${Bun.SHA256.hash(pathOf(action), "hex").slice(0, 8)}`;
}

/** Throws for a connection or a tool that does not exist. */
export function resolveGrants(store: Store, grants: Grant[]): Granted {
  const granted = new Map<string, Action>();
  const paths = new Set<string>();
  for (const grant of grants) {
    const actions = actionsIn(store, grant);
    if (actions.length === 0) {
      throw new TangleError("USAGE", `There are no Hub tools in ${grant.connectionId}:${EVERY}`, {
        fix: "tangle hub connections",
      });
    }
    for (const action of actions) {
      if (!paths.has(pathOf(action))) granted.set(nameFor(action, grant.alias, granted), action);
      paths.add(pathOf(action));
    }
  }
  return granted;
}

/** Prompt text that repeats each approved call, since a stopped agent may have lost the exact arguments. */
export function approvalReminders(store: Store, granted: Granted, requester: Requester): string[] {
  const approved = currentApprovals(store).filter((one) => one.status === "approved" && isFrom(one, requester));
  return approved.flatMap(({ actionPath, arguments: args }) => {
    const [name] = [...granted].find(([, action]) => pathOf(action) === actionPath) ?? [];
    const text = `The user approved one call of the hub tool ${name}, with exactly these arguments: ${JSON.stringify(args)}`;
    return name && text.length <= MAX_REMINDER_LENGTH ? [text] : [];
  });
}

/** The turn's tools, if it is granted any. */
export function planHub(
  store: Store,
  request: TurnRequest,
  profile: AgentProfile | undefined,
  harness: Harness,
): Granted | undefined {
  const own = request.connections ?? [];
  const grants = [...(profile?.connections ?? []), ...own];
  if (request.allowWrites && own.some(({ connectionId }) => connectionId === EVERY))
    throw new TangleError("USAGE", "Writes cannot be allowed on every connection at once");
  if (grants.length === 0) return undefined;
  if (!harness.profile) {
    throw new TangleError("UNSUPPORTED", `${harness.id} cannot be given Hub connections`, {
      cause: "tangle cannot add an MCP server to it",
      nextStep: "Choose another --harness.",
    });
  }
  if (profile?.mcp?.[HUB_SERVER_NAME]) {
    throw new TangleError("PROFILE_INVALID", `The profile's mcp.${HUB_SERVER_NAME} has the name that connections use`, {
      nextStep: "Give that server another name.",
    });
  }
  return resolveGrants(store, grants);
}
