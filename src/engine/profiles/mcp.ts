import type { AgentProfile } from "../../formats/profile/schema.ts";
import type { ResolvedMcpServer } from "../../harnesses/profile/resolved.ts";
import { resolveValue, resolveValues, type SecretValues } from "./secrets.ts";

export type { ResolvedMcpServer } from "../../harnesses/profile/resolved.ts";

/** The servers that are switched on, with their secrets filled in. Throws if one has no value. */
export function resolveMcpServers(
  profile: AgentProfile | undefined,
  secrets: SecretValues = {},
): Record<string, ResolvedMcpServer> {
  const entries = Object.entries(profile?.mcp ?? {}).flatMap(([name, server]): [string, ResolvedMcpServer][] => {
    if ("command" in server) {
      const { command, args = [], env, cwd } = server;
      const resolved = { args: args.map((arg) => resolveValue(arg, secrets)), env: resolveValues(env, secrets) };
      return [[name, { command, cwd, ...resolved }]];
    }
    if (!("url" in server)) return [];
    const { url, transport = "http", headers } = server;
    return [[name, { url, transport, headers: resolveValues(headers, secrets) }]];
  });
  return Object.fromEntries(entries);
}
