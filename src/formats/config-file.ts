import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../base/errors.ts";
import { writePrivateFile } from "../base/private-file.ts";
import type { Config } from "./config.ts";
import { readUserJsonSync } from "./user-file.ts";

export const configPath = (home: string): string => join(home, "config.json");

function readAsWritten(home: string): Record<string, unknown> {
  const path = configPath(home);
  const value = existsSync(path) ? readUserJsonSync(path) : {};
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as Record<string, unknown>;
  throw new TangleError("FILE_INVALID", `${path} is not valid`, { cause: "it must hold a JSON object" });
}

export async function readConfig(home: string): Promise<Config> {
  const [{ Config }, { validate }] = await Promise.all([import("./config.ts"), import("../base/validate.ts")]);
  return validate(Config, readAsWritten(home), "FILE_INVALID", `${configPath(home)} is not valid`);
}

/** The little that a client needs for every command, read without loading the validator. */
export async function peekConfig(
  home: string,
): Promise<{ activeSandbox?: string; keyNames: string[]; defaults: object }> {
  const { activeSandbox, providers, defaults } = readAsWritten(home);
  const keyNames = Object.values(providers ?? {}).map((provider) => (provider as { apiKeyEnv?: unknown })?.apiKeyEnv);
  return {
    activeSandbox: typeof activeSandbox === "string" ? activeSandbox : undefined,
    keyNames: keyNames.filter((name) => typeof name === "string"),
    defaults: defaults ?? {},
  };
}

/** The host of each auth profile. Every command asks, so this too loads no validator. */
export function peekAuthProfiles(home: string): { active?: string; hosts: Map<string, string> } {
  const { activeAuthProfile, authProfiles } = readAsWritten(home);
  const hosts = new Map<string, string>();
  for (const [name, profile] of Object.entries(authProfiles ?? {})) {
    const baseUrl = (profile as { baseUrl?: unknown } | null)?.baseUrl;
    if (typeof baseUrl === "string") hosts.set(name, baseUrl);
  }
  return { active: typeof activeAuthProfile === "string" ? activeAuthProfile : undefined, hosts };
}

/** Sets the given keys, or removes those that are undefined, and keeps the rest as the user wrote it. */
export async function updateConfig(home: string, changes: Partial<Config>): Promise<void> {
  const text = `${JSON.stringify({ ...readAsWritten(home), ...changes }, null, 2)}\n`;
  // Write to the real path, so that a symlink into the user's dotfiles is not replaced.
  const path = existsSync(configPath(home)) ? realpathSync(configPath(home)) : configPath(home);
  writePrivateFile(path, text);
}
