// An auth profile is a name for a host and a key. The host is in the config, and the key in the credentials.

import { TangleError } from "../../base/errors.ts";
import { type CallerEnv, tangleHome } from "../../base/local-engine.ts";
import { peekAuthProfiles, updateConfig } from "../../formats/config-file.ts";
import { createClient } from "../client.ts";
import { listSandboxes } from "../sandboxes.ts";
import { profileNamedIn, type RemoteTarget } from "../target.ts";
import { Credentials, type KeyStore, storeOf } from "./credentials.ts";

const DEFAULT_PROFILE = "default";

export interface AuthProfile {
  name: string;
  baseUrl: string;
  active: boolean;
  /** Null when it has no key for its host. */
  store: KeyStore | null;
}

export async function listProfiles(env: CallerEnv = process.env): Promise<AuthProfile[]> {
  const { active, hosts } = peekAuthProfiles(tangleHome(env));
  const credentials = await new Credentials(env).list();
  const activeName = profileNamedIn(env) ?? active;
  return [...hosts].map(([name, baseUrl]) => {
    const credential = credentials.find((one) => one.profile === name && one.baseUrl === baseUrl);
    return { name, baseUrl, active: name === activeName, store: credential ? storeOf(credential) : null };
  });
}

/** The host's active profile, or else its first. */
export function profileOfHost(profiles: AuthProfile[], baseUrl: string): AuthProfile | undefined {
  const ofHost = profiles.filter((profile) => profile.baseUrl === baseUrl);
  return ofHost.find(({ active }) => active) ?? ofHost[0];
}

/** For a login that names no profile. It never takes the place of another host's. */
export async function nameProfileFor({ baseUrl, env }: RemoteTarget): Promise<string> {
  const profiles = await listProfiles(env);
  const isFree = (name: string): boolean => !profiles.some((profile) => profile.name === name);
  const names = [profileNamedIn(env) ?? DEFAULT_PROFILE, new URL(baseUrl).host];
  return profileOfHost(profiles, baseUrl)?.name ?? names.find(isFree) ?? baseUrl;
}

async function writeHosts(home: string, hosts: Map<string, string>, activeAuthProfile?: string): Promise<void> {
  const authProfiles = Object.fromEntries([...hosts].map(([name, baseUrl]) => [name, { baseUrl }]));
  await updateConfig(home, { authProfiles, activeAuthProfile });
}

/** Throws unless the host takes the key that a request to it would carry. */
export async function checkAccess(target: RemoteTarget, signal?: AbortSignal): Promise<void> {
  await listSandboxes(createClient(target, { signal }), { limit: 1 });
}

/** Keeps the key, once its host has taken it. */
export async function saveProfile(
  target: RemoteTarget,
  { name, apiKey, activate }: { name: string; apiKey: string; activate: boolean },
  signal?: AbortSignal,
): Promise<KeyStore> {
  const { home, env, baseUrl } = target;
  await checkAccess({ ...target, apiKey }, signal);
  const { active, hosts } = peekAuthProfiles(home);
  const store = await new Credentials(env).set(name, baseUrl, apiKey);
  await writeHosts(home, hosts.set(name, baseUrl), activate ? name : active);
  return store;
}

export async function removeProfile(name: string, env: CallerEnv = process.env): Promise<void> {
  await new Credentials(env).delete(name);
  const { active, hosts } = peekAuthProfiles(tangleHome(env));
  hosts.delete(name);
  await writeHosts(tangleHome(env), hosts, active === name ? undefined : active);
}

export function requireProfile(profiles: AuthProfile[], name: string): AuthProfile {
  const profile = profiles.find((one) => one.name === name);
  if (profile) return profile;
  throw new TangleError("NOT_FOUND", `There is no auth profile named ${name}`, { fix: "tangle auth profiles list" });
}
