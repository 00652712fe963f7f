// A login that stays outside the sandbox: the gateway adds its token, and renews it once for all turns.
import { accessSync, constants, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { defu } from "defu";
import { messageOf, TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { writePrivateFile } from "../../base/private-file.ts";
import { countOf, parseFields, textOf } from "../../harnesses/fields.ts";
import { type OutsideVendor, RENEWAL_MARGIN_MS, type Renewed, type Tokens } from "../../harnesses/login.ts";
import { type Credential, headerLines, type Provider } from "../gateway/providers.ts";
import { fetchUpstream } from "../gateway/upstream.ts";
import { loginCommand } from "./failures.ts";
import { type Login, readDocument } from "./find.ts";

const RENEWAL_TIMEOUT_MS = 30_000;
/** Time for the user's own agent to save a renewal that it made just before ours. */
const SAVE_MS = 1000;

/** By file: the token that was last got for it. One that lives only minutes is not due as soon as it comes. */
const fresh = new Map<string, string>();

/** Nothing cancels it: an answer that is not read loses the login. */
async function exchange(
  { backend, provider }: OutsideVendor,
  old: Tokens,
  caller: CallerEnv,
): Promise<Renewed | undefined> {
  const { url, isJson, fields } = backend.renewal;
  const client = old.clientId && { client_id: old.clientId };
  const form = { grant_type: "refresh_token", refresh_token: old.refresh ?? "", ...client, ...fields };
  const init = {
    method: "POST",
    headers: { "content-type": isJson ? "application/json" : "application/x-www-form-urlencoded" },
    body: isJson ? JSON.stringify(form) : new URLSearchParams(form).toString(),
    signal: AbortSignal.timeout(RENEWAL_TIMEOUT_MS),
  };
  try {
    const response = await fetchUpstream(new URL(url), init, caller);
    if (response.status === 400 || response.status === 401) return undefined;
    const { access_token, refresh_token, id_token, expires_in } = parseFields(await response.text());
    if (!response.ok || !textOf(access_token)) throw new Error(`it answered ${response.status} with no token`);
    return {
      access: textOf(access_token),
      refresh: textOf(refresh_token) || form.refresh_token,
      id: textOf(id_token) || undefined,
      expiresAt: countOf(expires_in) ? Date.now() + countOf(expires_in) * 1000 : undefined,
    };
  } catch (thrown) {
    throw new TangleError("PROVIDER_UNAVAILABLE", `${provider} could not renew the login`, {
      cause: messageOf(thrown),
    });
  }
}

function requireWritable(path: string): void {
  try {
    accessSync(dirname(path), constants.W_OK);
  } catch {
    throw new TangleError("CREDENTIALS_MISSING", `The login in ${path} has expired, and that folder is read-only`, {
      cause: "a renewal that could not be saved would sign you out",
      nextStep: "Renew it where it can be written to.",
    });
  }
}

async function currentTokens(
  login: Login,
  vendor: OutsideVendor,
  caller: CallerEnv,
  rejected?: string,
): Promise<Tokens> {
  const { source } = login;
  function read(): Tokens {
    const tokens = vendor.read(readDocument(source));
    if (tokens) return tokens;
    throw new TangleError("CREDENTIALS_MISSING", `${source} no longer holds a login`, { fix: loginCommand(login) });
  }
  const leftMs = ({ expiresAt = Number.POSITIVE_INFINITY }: Tokens): number => expiresAt - Date.now();
  const isGood = (tokens: Tokens): boolean => tokens.access !== rejected && leftMs(tokens) > 0;
  const isDue = (tokens: Tokens): boolean =>
    !isGood(tokens) || (leftMs(tokens) < RENEWAL_MARGIN_MS && fresh.get(source) !== tokens.access);
  if (!isDue(read())) return read();
  // The real path, so that a symlink into the user's dotfiles is not replaced.
  const path = realpathSync(source);
  // A refresh token works once.
  return oneAtATime(`renew ${path}`, async () => {
    const old = read();
    if (!isDue(old) || !old.refresh) return old;
    let renewed: Renewed | undefined;
    try {
      requireWritable(path);
      renewed = await exchange(vendor, old, caller);
    } catch (error) {
      if (isGood(old)) return old;
      throw error;
    }
    if (!renewed) await Bun.sleep(SAVE_MS);
    // The user may have signed in or out meanwhile.
    if (read().refresh !== old.refresh) return read();
    if (!renewed && !isGood(old))
      throw new TangleError("PROVIDER_AUTH", `${login.harness}'s login was rejected`, {
        cause: "its renewal was refused",
      });
    if (renewed)
      writePrivateFile(path, `${JSON.stringify(defu(vendor.renewed(renewed), readDocument(path)), null, 2)}\n`);
    fresh.set(source, read().access);
    return read();
  });
}

export function providerOutside(login: Login, vendor: OutsideVendor, caller: CallerEnv): Provider {
  const { backend, provider: name } = vendor;
  const { baseUrlVariable, adapt, mayRefuseOutputCap } = backend;
  async function credential(rejected?: string): Promise<Credential> {
    const tokens = login.token ? { access: login.token } : await currentTokens(login, vendor, caller, rejected);
    return { key: tokens.access, headers: backend.headers?.(tokens) };
  }
  return {
    name,
    baseUrl: (baseUrlVariable && caller[baseUrlVariable]) || backend.baseUrl,
    apis: [backend.api],
    keyHeader: "authorization",
    headers: name === "anthropic" ? headerLines(caller.ANTHROPIC_CUSTOM_HEADERS) : {},
    subscription: { credential, adapt, mayRefuseOutputCap },
  };
}
