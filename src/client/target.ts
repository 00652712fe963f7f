// Where a command's requests go: to the local engine, or to a host.
import { TangleError } from "../base/errors.ts";
import { type CallerEnv, tangleHome } from "../base/local-engine.ts";
import { shellQuote } from "../base/shell.ts";
import { peekAuthProfiles } from "../formats/config-file.ts";

/** One spelling for each host, without the `/v1` that people paste along. `name` is the flag or variable that gave it. */
export function parseBaseUrl(name: string, value: string): string {
  const url = URL.parse(value);
  if (url && /^https?:$/.test(url.protocol)) return url.origin + url.pathname.replace(/(\/v1(\/hub)?)?\/*$/, "");
  throw new TangleError("USAGE", `Invalid value for ${name}`, { cause: "it must be an http or https URL" });
}

/** The first of these flags and variables that is set. */
export function firstBaseUrl(candidates: Record<string, string | undefined>): string | undefined {
  const [name, value] = Object.entries(candidates).find(([, value]) => value) ?? [];
  return name && value && parseBaseUrl(name, value);
}

/** Whether others on the network can read what is sent there. */
export function isInTheClear(baseUrl: string): boolean {
  const { protocol, hostname } = new URL(baseUrl);
  return protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

export interface TargetOptions {
  local?: boolean;
  baseUrl?: string;
  apiKey?: string;
}

export type LocalTarget = { kind: "local"; home: string; env: CallerEnv };
/** `apiKey` is the one from `--api-key`. */
export type RemoteTarget = { kind: "remote"; home: string; env: CallerEnv; baseUrl: string; apiKey?: string };
export type Target = LocalTarget | RemoteTarget;

export const profileNamedIn = (env: CallerEnv): string | undefined =>
  env.TANGLE_PROFILE || env.SANDBOX_PROFILE || undefined;

export const hostNamedIn = ({ baseUrl }: TargetOptions, env: CallerEnv): string | undefined =>
  firstBaseUrl({ "--base-url": baseUrl, TANGLE_BASE_URL: env.TANGLE_BASE_URL, SANDBOX_BASE_URL: env.SANDBOX_BASE_URL });

/** A profile that is missing is an error: work that was meant for a server must not start here instead. */
function hostOfActiveProfile(home: string, env: CallerEnv): string | undefined {
  const { active, hosts } = peekAuthProfiles(home);
  const name = profileNamedIn(env) ?? active;
  if (name === undefined) return undefined;
  const host = hosts.get(name);
  if (host) return parseBaseUrl(`the host of profile ${name}`, host);
  throw new TangleError("UNAUTHORIZED", `There is no auth profile named ${name}`, {
    nextStep: "Sign it in, or add --local to work on this machine.",
    fix: `tangle auth login --profile ${shellQuote(name)} --base-url <url>`,
  });
}

/** A key alone never makes a command remote: the user has to name a host, or sign in to one. */
export function chooseTarget(options: TargetOptions, env: CallerEnv = process.env): Target {
  const home = tangleHome(env);
  const baseUrl = options.local ? undefined : (hostNamedIn(options, env) ?? hostOfActiveProfile(home, env));
  return baseUrl ? { kind: "remote", home, env, baseUrl, apiKey: options.apiKey } : { kind: "local", home, env };
}
