// What the engine must know to give an agent the user's subscription login.
import type { Usage } from "../api/usage.ts";
import { type Fields, fieldsOf } from "../base/fields.ts";
import { countOf, parseFields, textOf } from "./fields.ts";

/** The part of a login that enters a sandbox. */
export interface Grant {
  /** The login's file, cut down to one vendor and with no API key. Fields keep their paths. */
  document?: Fields;
  env?: Record<string, string>;
  /** From this time on, in milliseconds, the agent renews the tokens before it uses them. */
  renewAt?: number;
}

/** Somebody whose subscription the agent can sign in to. */
export interface Vendor {
  /** As `--model provider/model` spells it. */
  provider: string;
  /** As the agent spells it. */
  name: string;
  /** Where the agent calls the model and renews its tokens, as `--allow-host` takes them. */
  hosts: readonly string[];
  defaultModel?: string;
  /** Relative to the login's folder. */
  file: string;
  take(document: Fields): Grant | undefined;
}

export interface LoginMethod {
  /** The arguments that run the agent's own login, and what to do there if that is not plain. */
  args: string[];
  hint?: string;
  /** The variable that moves the login's folder, and where that is otherwise, under HOME. */
  variable: string;
  usualFolder: string;
  /** The same folder in a sandbox, under the session's. */
  sessionFolder: string;
  /** Best first. */
  vendors: readonly Vendor[];
  /** The only fields that a renewal may change, at any depth. */
  renewable: string[];
  /** A long-lived token of the first vendor's. With `baseUrl`, the gateway adds it and it stays outside. */
  token?: { variable: string; source: string; baseUrl?: { variable: string; usual: string } };
  /** On macOS the agent keeps its login in the keychain, where we do not look. */
  usesKeychain?: boolean;
  /** For an agent whose output does not tell one turn's usage: where it logs the whole session's. */
  usageLog?: { glob: string; marker: string; total(lines: Fields[]): Usage };
}

/** How long before their expiry most agents renew tokens. */
export const RENEWAL_MARGIN_MS = 5 * 60_000;

export const CLAUDE_HOSTS = ["api.anthropic.com", "platform.claude.com", "console.anthropic.com"];
const CHATGPT_HOSTS = ["chatgpt.com", "*.chatgpt.com", "auth.openai.com"];
export const CHATGPT = { provider: "openai", hosts: CHATGPT_HOSTS, defaultModel: "gpt-5.5" };
const COPILOT_HOSTS = ["api.github.com", "*.githubcopilot.com"];
export const COPILOT = { provider: "github-copilot", name: "github-copilot", hosts: COPILOT_HOSTS };

/** When a JWT needs renewing, if it says. */
export function jwtRenewAt(token: unknown): number | undefined {
  const { exp } = parseFields(Buffer.from(textOf(token).split(".")[1] ?? "", "base64url").toString());
  return typeof exp === "number" ? exp * 1000 - RENEWAL_MARGIN_MS : undefined;
}

/** The `auth.json` of opencode, pi and prime has an entry a vendor, which is either OAuth tokens or an API key. */
export function oauthEntries(
  file: string,
  marginMs: number,
  vendors: Omit<Vendor, "file" | "take">[],
): Pick<LoginMethod, "vendors" | "renewable"> {
  function take(name: string, document: Fields): Grant | undefined {
    const entry = fieldsOf(document[name]);
    if (entry.type !== "oauth" || !textOf(entry.refresh)) return undefined;
    const expires = countOf(entry.expires);
    return { document: { [name]: entry }, renewAt: expires ? expires - marginMs : undefined };
  }
  return {
    vendors: vendors.map((vendor) => ({ ...vendor, file, take: (document) => take(vendor.name, document) })),
    renewable: ["access", "refresh", "expires"],
  };
}
