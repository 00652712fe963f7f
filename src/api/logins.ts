import type { TangleError } from "../base/errors.ts";
import type { HarnessId } from "../base/names.ts";

/** Where `tangle login` keeps a login when no account is named. */
export const DEFAULT_ACCOUNT = "default";
export const ACCOUNT_ID = {
  pattern: /^[A-Za-z0-9][\w.@-]{0,63}$/,
  expected: "1 to 64 letters, digits or ._@- starting with a letter or digit",
};

/** POST /v1/logins/command {harness, account}: the agent's own login, pointed at that account's folder. */
export interface LoginCommand {
  argv: string[];
  env: Record<string, string>;
  hint?: string;
}

/** POST /v1/logins {harness, account, token?}: keeps the token, or confirms what the agent's login saved. */
export interface LoginSummary {
  harness: HarnessId;
  account: string;
  providers: string[];
}

/** In an error's details, as `signIn`: the login that would mend it. */
export interface SignIn {
  harness: HarnessId;
  account?: string;
  command: string;
}

export const signInFor = ({ advice }: TangleError): SignIn | undefined => advice.details?.signIn as SignIn | undefined;
