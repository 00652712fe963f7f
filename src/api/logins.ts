import type { TangleError } from "../base/errors.ts";
import type { HarnessId } from "../base/names.ts";

/** Where `tangle login` keeps a login when no account is named. */
export const DEFAULT_ACCOUNT = "default";
export const ACCOUNT_ID = {
  pattern: /^[A-Za-z0-9][\w.@-]{0,63}$/,
  expected: "1 to 64 letters, digits or ._@- starting with a letter or digit",
};

/** In an error's details, as `signIn`: the login that would mend it. */
export interface SignIn {
  harness: HarnessId;
  account?: string;
  command: string;
}

export const signInFor = ({ advice }: TangleError): SignIn | undefined => advice.details?.signIn as SignIn | undefined;
