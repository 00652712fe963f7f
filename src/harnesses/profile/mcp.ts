// Each agent expands its own syntax in an MCP entry. So the entry only names variables, and they hold the text.
import { shellJoin, shellQuote } from "../../base/shell.ts";
import type { RemoteMcpServer, ResolvedProfile } from "./resolved.ts";

export interface McpDialect {
  /** `variable` must reach the command. */
  local(command: string, args: string[], variable: string): object;
  /** `toVariable` puts a value in the agent's environment and returns the variable's name. */
  remote(server: RemoteMcpServer, toVariable: (value: string) => string): object;
}

export const exportLines = (env: Record<string, string>): string[] =>
  Object.entries(env).map(([name, value]) => `export ${name}=${shellQuote(value)}`);

export const mapValues = <From, To>(map: Record<string, From>, change: (value: From) => To): Record<string, To> =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value)]));

export const dollarReference = (variable: string): string => `\${${variable}}`;

export function mcpEntries(
  { mcp }: ResolvedProfile,
  workspace: string,
  dialect: McpDialect,
): { servers: Record<string, object>; env: Record<string, string> } {
  const env: Record<string, string> = {};
  const toVariable = (value: string): string => {
    const variable = `TANGLE_MCP_${Object.keys(env).length}`;
    env[variable] = value;
    return variable;
  };
  const servers = mapValues(mcp, (server) => {
    if ("url" in server) return dialect.remote(server, toVariable);
    const enter = `cd ${shellQuote(`${workspace}/${server.cwd ?? "."}`)} || exit`;
    const variable = toVariable(
      [enter, ...exportLines(server.env), `exec ${shellJoin([server.command, ...server.args])}`].join("\n"),
    );
    return dialect.local("/bin/sh", ["-c", `eval "$${variable}"`], variable);
  });
  return { servers, env };
}
