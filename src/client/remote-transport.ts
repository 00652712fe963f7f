import { TangleError } from "../base/errors.ts";
import { shellQuote } from "../base/shell.ts";
import { keyDialogue } from "./auth/dialogue.ts";
import { findKey, keyHostOf } from "./auth/key.ts";
import { fitToHost } from "./hosted/fit.ts";
import { sendWithRetries } from "./remote-retries.ts";
import type { ApiRequest } from "./request.ts";
import { isInTheClear, type RemoteTarget } from "./target.ts";

const warnedOf = new Set<string>();
/** By host, so that requests that are refused together ask once. */
const logins = new Map<string, Promise<boolean>>();

export const notSignedIn = (baseUrl: string): TangleError =>
  new TangleError("UNAUTHORIZED", `You are not signed in to ${baseUrl}`, {
    nextStep: "Sign in, set TANGLE_API_KEY, or add --local to work on this machine.",
    fix: `tangle auth login --base-url ${shellQuote(baseUrl)}`,
  });

/** The key to send, after one warning if others could read it on its way. */
export async function keyToSend(target: RemoteTarget): Promise<string | undefined> {
  const { baseUrl } = target;
  const found = await findKey(target);
  if (found && isInTheClear(baseUrl) && !warnedOf.has(baseUrl)) {
    warnedOf.add(baseUrl);
    (await keyDialogue.load?.())?.warnInTheClear(baseUrl);
  }
  return found?.key;
}

async function offerLogin(target: RemoteTarget, signal: AbortSignal | undefined): Promise<boolean> {
  const dialogue = await keyDialogue.load?.();
  if (dialogue && !logins.has(target.baseUrl)) logins.set(target.baseUrl, dialogue.offerLogin(target, signal));
  return logins.get(target.baseUrl) ?? false;
}

export async function sendToHost(target: RemoteTarget, asked: ApiRequest): Promise<Response> {
  const request = await fitToHost(target, asked);
  const { baseUrl } = target;
  let key: string | undefined;
  const send = (): Promise<Response> =>
    sendWithRetries(baseUrl, request, async () => {
      key = await keyToSend(target);
      return key;
    });
  try {
    return await send();
  } catch (thrown) {
    if (!(thrown instanceof TangleError) || thrown.advice.status !== 401) throw thrown;
    if (!key && (await offerLogin({ ...target, baseUrl: keyHostOf(baseUrl) }, request.signal))) return send();
    const { nextStep, fix } = notSignedIn(keyHostOf(baseUrl)).advice;
    thrown.advice.nextStep ??= key ? "Sign in with a key that this host takes." : nextStep;
    // Only this side knows the address that the user reaches the host by.
    thrown.advice.fix = fix;
    throw thrown;
  }
}
