// Why a turn on a login failed. Where the gateway sees no model call, only the agent's words can tell.

import { DEFAULT_ACCOUNT, type SignIn } from "../../api/logins.ts";
import { isLimitNotice, resetTimeIn } from "../../api/usage-limit.ts";
import { TangleError } from "../../base/errors.ts";
import type { Harness } from "../../harnesses/harness.ts";
import { goesInside, type Login } from "./find.ts";

// These must not match an agent's account of its task, which may well be about a /login route or a disk quota.
const REJECTED =
  /(error|status|http|code)\W{1,3}401\b|\b401\W{1,3}(unauthori[sz]ed|\{|"|invalid|token)|^401\b|invalid_grant|authentication_(error|failed)|^authentication required|failed to authenticate|^not logged in|(run|use) \/login\b|(log|sign) in again|re-?login|(token|oauth) refresh failed|could not be refreshed|invalid (or missing )?api key/im;
const LIMITED =
  /(error|status|http|code)\W{1,3}429\b|^429\b|(usage|weekly|session)[ _]limit|rate[ _]limit(_error| reached| exceeded)|hit your( \w+)? limit|too many requests|(?<!disk )quota exceeded|exceeded your( \w+)? quota/im;

export const loginCommand = ({ harness, account }: Pick<Login, "harness" | "account">): string =>
  `tangle login ${harness}${account && account !== DEFAULT_ACCOUNT ? ` --account ${account}` : ""}`;

/** Error details that tell the client which sign-in would fix the error. */
export const signInDetails = ({ harness, account }: Pick<Login, "harness" | "account">): { signIn: SignIn } => ({
  signIn: { harness, account, command: loginCommand({ harness, account }) },
});

/** A token's variable overrides what `tangle login` stores, so the fix for a rejected one is to set a new value. */
function renewalCommand(login: Login): string {
  if (!login.token) return loginCommand(login);
  return login.account ? `${loginCommand(login)} --token` : `export ${login.source}=<token>`;
}

const limited = ({ harness }: Login, cause: string): TangleError =>
  new TangleError("PROVIDER_RATE_LIMITED", `${harness}'s subscription has reached its usage limit`, {
    cause,
    nextStep: "Wait for the limit to reset, then continue with --session, or use another --account.",
  });

export function refuseLimitNotice({ login, harness }: { login?: Login; harness: Harness }, answer: string): void {
  if (!isLimitNotice(answer)) return;
  if (login) throw limited(login, answer.trim());
  // A model on a key can say anything, so its words must also name a usage limit or a reset time.
  if (!/usage/i.test(answer) && !resetTimeIn(answer)) return;
  throw new TangleError("PROVIDER_RATE_LIMITED", `${harness.id} has reached its usage limit`, {
    cause: answer.trim(),
    nextStep: "Wait for the limit to reset, then continue with --session.",
  });
}

/** `renewedElsewhere`: the login was renewed elsewhere during the turn, so another attempt may well succeed. */
export function explainFailure(thrown: unknown, login: Login, renewedElsewhere: boolean): unknown {
  if (!(thrown instanceof TangleError)) return thrown;
  const { cause = "" } = thrown.advice;
  const said = thrown.code === "AGENT_FAILED" && goesInside(login) ? cause : "";
  if (LIMITED.test(said) || isLimitNotice(said)) return limited(login, cause);
  if (thrown.code !== "PROVIDER_AUTH" && !REJECTED.test(said)) return thrown;
  return new TangleError("PROVIDER_AUTH", `${login.harness}'s login was rejected`, {
    cause,
    nextStep: login.token ? `Get a new token from ${login.method.token?.source}.` : "Sign in again.",
    fix: renewalCommand(login),
    details: { ...(renewedElsewhere && { loginRenewed: true }), ...(!login.token && signInDetails(login)) },
  });
}

/** What to add to "no key", for someone who pays by subscription. */
export function loginAdvice({ id, login }: Harness, platform: string = process.platform): string {
  if (!(login?.usesKeychain && login.token && platform === "darwin")) return `sign in with \`tangle login ${id}\``;
  return `use your subscription: macOS keeps that login in the keychain, so run ${login.token.source} and give the token to \`tangle login ${id} --token\``;
}

export const needsConsent = ({ harness, vendor }: Login): TangleError =>
  new TangleError("CREDENTIALS_MISSING", `${harness}'s login to ${vendor.provider} would have to enter the sandbox`, {
    cause: "the gateway cannot add it, and any process there could read it",
    nextStep: "Allow that once for this agent, or use a model key.",
    fix: `tangle login ${harness} --allow-inside`,
  });
