// Connections as they are stored. How to reach one is kept apart from the database, in a private file.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import type { HubConnection, HubServer, Risk } from "../../api/hub.ts";
import { TangleError } from "../../base/errors.ts";
import { writePrivateFile } from "../../base/private-file.ts";
import type { ConnectionRecord, Store } from "../store/store.ts";

export interface Action {
  connection: ConnectionRecord;
  tool: Tool;
}

export const pathOf = ({ connection, tool }: Action): string => `${connection.name}.${tool.name}`;

export const actionsOf = (connection: ConnectionRecord): Action[] =>
  connection.tools.map((tool) => ({ connection, tool }));

/** MCP's own defaults: a tool is destructive unless it says otherwise. */
export function riskOf({ annotations }: Tool): Risk {
  if (annotations?.readOnlyHint) return "read";
  return annotations?.destructiveHint === false ? "write" : "destructive";
}

export function findConnection({ connections }: Store, idOrName: string): ConnectionRecord {
  const connection = connections.get(idOrName) ?? connections.latest("name", idOrName);
  if (connection) return connection;
  const known = connections.all().map(({ name }) => name);
  throw new TangleError("USAGE", `There is no Hub connection ${idOrName}`, {
    cause: known.length > 0 ? `there are ${known.join(", ")}` : "there are none yet",
    fix: known.length > 0 ? "tangle hub connections" : "tangle hub connect --help",
  });
}

/** `name` is a tool's own, or its whole path. */
export function findAction(connection: ConnectionRecord, name: string): Action {
  const action = actionsOf(connection).find((one) => one.tool.name === name || pathOf(one) === name);
  if (action) return action;
  throw new TangleError("USAGE", `The connection ${connection.name} has no tool ${name}`, {
    fix: `tangle hub tools search --connection ${connection.name}`,
  });
}

export function describeConnection({ name, tools, ...shown }: ConnectionRecord): HubConnection {
  return { ...shown, providerId: name, scopes: tools.map((tool) => tool.name), status: "active" };
}

const serverFile = (home: string, id: string): string => join(home, "hub", `${id}.json`);

export const saveServer = (home: string, id: string, server: HubServer): void =>
  writePrivateFile(serverFile(home, id), JSON.stringify(server));
export const loadServer = (home: string, id: string): HubServer =>
  JSON.parse(readFileSync(serverFile(home, id), "utf8"));
export const forgetServer = (home: string, id: string): void => rmSync(serverFile(home, id), { force: true });
