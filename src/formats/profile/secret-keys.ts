import type { AgentProfile, Value } from "./schema.ts";

/** The names of the secrets that a profile asks for. */
export function secretKeysOf({ mcp = {}, hooks = {}, proxySecrets = [] }: AgentProfile = {}): string[] {
  const values: Value[] = proxySecrets.map(({ secretRef }) => secretRef);
  for (const server of Object.values(mcp)) {
    if ("command" in server) values.push(...(server.args ?? []), ...Object.values(server.env ?? {}));
    if ("url" in server) values.push(...Object.values(server.headers ?? {}));
  }
  for (const { env = {} } of Object.values(hooks).flat()) values.push(...Object.values(env));
  return [...new Set(values.flatMap((value) => (value.kind === "secret-ref" ? [value.key] : [])))];
}
