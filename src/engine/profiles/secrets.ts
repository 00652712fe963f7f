// Fills in the secrets that a profile's values and MCP servers refer to.

import { TangleError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import type { AgentProfile, Value } from "../../formats/profile/schema.ts";
import type { ResolvedMcpServer } from "../../harnesses/harness.ts";
import { mapValues } from "../../harnesses/profile.ts";

export type SecretValues = Readonly<Record<string, string>>;

function resolveValue(value: Value, secrets: SecretValues): string {
  if (value.kind === "public") return value.value;
  if (!Object.hasOwn(secrets, value.key)) {
    throw new TangleError("SECRET_MISSING", `The profile needs the secret ${value.key}, and was not given it`, {
      nextStep: `Store it, then add --secret ${shellQuote(value.key)}.`,
      fix: `tangle secret create ${shellQuote(value.key)}`,
    });
  }
  return `${value.format === "bearer" ? "Bearer " : ""}${secrets[value.key]}`;
}

export const resolveValues = (values: Record<string, Value> = {}, secrets: SecretValues): Record<string, string> =>
  mapValues(values, (value) => resolveValue(value, secrets));

/** The servers that are switched on, with their secrets filled in. Throws if one has no value. */
export function resolveMcpServers(
  { mcp = {} }: AgentProfile,
  secrets: SecretValues,
): Record<string, ResolvedMcpServer> {
  const entries = Object.entries(mcp).flatMap(([name, server]): [string, ResolvedMcpServer][] => {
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
