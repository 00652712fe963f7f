// What the engine must know to let an agent work on the user's subscription login.
import { type Fields, fieldsOf } from "../base/fields.ts";
import type { ModelApi } from "../base/names.ts";
import { countOf, parseFields, textOf } from "./fields.ts";

export interface Tokens {
  access: string;
  refresh?: string;
  /** In epoch milliseconds. */
  expiresAt?: number;
  /** These are set where the file has them. */
  account?: string;
  clientId?: string;
  plan?: string;
}

export interface Renewed extends Required<Pick<Tokens, "access" | "refresh">>, Pick<Tokens, "expiresAt"> {
  id?: string;
}

/** A vendor's service for subscribers. */
export interface Backend {
  baseUrl: string;
  /** The variable that the agent itself would take another address from. */
  baseUrlVariable?: string;
  api: ModelApi;
  renewal: { url: string; fields: Record<string, string>; isJson?: boolean };
  headers?(tokens: Tokens): Record<string, string>;
  /** A request that was written for the public API, as this service takes it. */
  adapt?(request: Fields, keepsOutputCap: boolean): Fields;
  mayRefuseOutputCap?: boolean;
}

interface AnyVendor {
  /** As `--model provider/model` spells it. */
  provider: string;
  defaultModel?: string;
  /** Relative to the login's folder. */
  file: string;
}

/** The gateway adds its token and renews it. */
export interface OutsideVendor extends AnyVendor {
  backend: Backend;
  read(document: Fields): Tokens | undefined;
  /** The fields of the file that a renewal changes, at their paths. */
  renewed(tokens: Renewed): Fields;
}

/** The part of a login that enters a sandbox. */
export interface Grant {
  /** The login's file, cut down to one vendor and with no API key. Fields keep their paths. */
  document?: Fields;
  env?: Record<string, string>;
  /** From this time on, in milliseconds, the agent renews the tokens before it uses them. */
  renewAt?: number;
}

/** The agent has to call it itself, so the login enters the sandbox. */
export interface InsideVendor extends AnyVendor {
  /** As the agent spells it. */
  name: string;
  /** Where the agent calls the model and renews its tokens, as `--allow-host` takes them. */
  hosts: readonly string[];
  take(document: Fields): Grant | undefined;
  /** The only fields that a renewal may change, at any depth. */
  renewable: string[];
  /** The login's folder in a sandbox, under the session's. */
  sessionFolder: string;
}

/** Somebody whose subscription the agent can sign in to. */
export type Vendor = OutsideVendor | InsideVendor;

export interface LoginMethod {
  /** The arguments that run the agent's own login, and what to do there if that is not plain. */
  args: string[];
  hint?: string;
  /** The variable that moves the login's folder, and where that is otherwise, under HOME. */
  variable: string;
  usualFolder: string;
  /** Best first. */
  vendors: readonly Vendor[];
  /** A long-lived token of the first vendor's. */
  token?: { variable: string; source: string };
  /** On macOS the agent keeps its login in the keychain, where we do not look. */
  usesKeychain?: boolean;
}

/** How long before their expiry tokens are renewed. */
export const RENEWAL_MARGIN_MS = 5 * 60_000;

export const claimsOf = (jwt: unknown): Fields =>
  parseFields(Buffer.from(textOf(jwt).split(".")[1] ?? "", "base64url").toString());

export const jwtExpiry = (jwt: unknown): number | undefined => countOf(claimsOf(jwt).exp) * 1000 || undefined;

/** How codex keeps a ChatGPT login, and hermes after it. */
export const CODEX_TOKENS: Pick<OutsideVendor, "read" | "renewed"> = {
  read({ tokens }) {
    const { access_token, refresh_token, account_id } = fieldsOf(tokens);
    const [access, refresh, account] = [access_token, refresh_token, account_id].map(textOf);
    return access ? { access, refresh, account, expiresAt: jwtExpiry(access) } : undefined;
  },
  renewed: ({ access, refresh, id }) => ({
    tokens: { access_token: access, refresh_token: refresh, id_token: id },
    last_refresh: new Date().toISOString(),
  }),
};

// The `auth.json` of opencode, pi and prime has an entry a vendor, which is either OAuth tokens or an API key.

function entryIn(document: Fields, name: string): Fields | undefined {
  const entry = fieldsOf(document[name]);
  return entry.type === "oauth" && textOf(entry.refresh) ? entry : undefined;
}

export const oauthEntry = (name: string): Pick<OutsideVendor, "read" | "renewed"> => ({
  read(document) {
    const entry = entryIn(document, name);
    if (!entry) return undefined;
    const [access = "", refresh, account, clientId] = [
      entry.access,
      entry.refresh,
      entry.accountId,
      entry.clientId,
    ].map(textOf);
    return { access, refresh, account, clientId, expiresAt: countOf(entry.expires) || undefined };
  },
  renewed: ({ access, refresh, expiresAt }) => ({ [name]: { access, refresh, expires: expiresAt } }),
});

/** Its API differs from model to model, and its address from account to account. */
export function copilotEntry(file: string, sessionFolder: string, marginMs: number): InsideVendor {
  const name = "github-copilot";
  return {
    ...{ provider: name, name, file, sessionFolder },
    hosts: ["api.github.com", "*.githubcopilot.com"],
    renewable: ["access", "refresh", "expires"],
    take(document) {
      const entry = entryIn(document, name);
      const expires = countOf(entry?.expires);
      return entry && { document: { [name]: entry }, renewAt: expires ? expires - marginMs : undefined };
    },
  };
}
