// The flags that give an agent a profile, and the secrets that it may use.

import type { Backend, Sandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import { type Argument, type Flags, flag } from "../../cli/flags.ts";
import { status } from "../../cli/progress.ts";
import type { Client } from "../../client/client.ts";
import type { Attachments } from "../../client/profile/resolve.ts";
import { mergeProfiles } from "../../formats/profile/merge.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";
import { secretKeysOf } from "../../formats/profile/secret-keys.ts";
import { SecretStore } from "../../formats/secret-store.ts";

const GITHUB = "github:<owner>/<repo>/<path>[@<ref>]";

export const PROFILE_SOURCE = {
  completes: "files",
  description: `A profile's path, https URL or ${GITHUB}`,
} as const satisfies Argument;

export const PROFILE_FLAGS = {
  profile: { type: "string", value: "source", ...PROFILE_SOURCE },
  secret: flag.string("name", "Let the profile use this stored secret", { repeatable: true }),
} as const satisfies Flags;

export const ATTACHMENT_FLAGS = {
  skills: flag.string("ref", `Add skills: files, folders or ${GITHUB}`, { variadic: true, completes: "files" }),
  tools: flag.string("ref", `Add tool files: paths or ${GITHUB}`, { variadic: true, completes: "files" }),
};

/** `backend` with the profile that the flags describe, checked and holding only inline refs. */
export async function withProfile(
  backend: Backend | undefined,
  { profile: source, skills = [], tools = [] }: Attachments & { profile: string | undefined },
  signal: AbortSignal,
): Promise<Backend | undefined> {
  if (source === undefined && skills.length + tools.length === 0) return backend;
  const { resolveProfile } = await import("../../client/profile/resolve.ts");
  return { ...backend, profile: await resolveProfile(source, { skills, tools }, { signal, warn: status.warn }) };
}

/** A remote host's list is not taken on trust, or it could ask for any secret on this machine. */
export const secretsGrantedTo = ({ target }: Client, { secretNames = [] }: Pick<Sandbox, "secretNames">): string[] =>
  target.kind === "local" ? secretNames : [];

/** The values of the named secrets. Throws if one is not stored, or if the profile asks for another. */
export async function secretsFor(
  profile: AgentProfile | undefined,
  names: readonly string[],
): Promise<Record<string, string> | undefined> {
  for (const key of secretKeysOf(profile)) {
    const hosts = await new SecretStore().hostsOf(key);
    if (hosts)
      throw new TangleError("FORBIDDEN", `A profile cannot have the secret ${key}`, {
        cause: `it is only for ${hosts.join(", ")}`,
      });
  }
  const unnamed = secretKeysOf(profile).filter((key) => !names.includes(key));
  if (unnamed.length === 0) return names.length > 0 ? new SecretStore().values(names) : undefined;
  const unstored = unnamed.filter((key) => !new SecretStore().has(key));
  throw new TangleError("SECRET_MISSING", "The profile asks for secrets that you have not given it", {
    cause: unnamed.join(", "),
    nextStep: `If you trust it with them, add ${unnamed.map((key) => `--secret ${shellQuote(key)}`).join(" ")}.`,
    fix: unstored.map((key) => `tangle secret create ${shellQuote(key)}`).join(" && ") || undefined,
  });
}

/** As `secretsFor`, counting the profile and the secrets that the sandbox was made with. */
export function secretsForTurn(
  client: Client,
  sandbox: Sandbox,
  profile: AgentProfile | undefined,
  names: readonly string[],
): Promise<Record<string, string> | undefined> {
  return secretsFor(mergeProfiles(sandbox.backend?.profile, profile), [...secretsGrantedTo(client, sandbox), ...names]);
}
