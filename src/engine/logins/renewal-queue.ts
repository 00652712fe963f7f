// A refresh token works once. So while a login is due for renewal, one turn starts on it and the others wait.
import { setTimeout as sleep } from "node:timers/promises";
import { type Login, readDocument } from "./find.ts";

/** An agent renews before its first model call. One that has not by now is not going to. */
const RENEWAL_TIMEOUT_MS = 60_000;
const POLL_MS = 50;

const renewers = new Map<string, { since: number }>();

const isDue = ({ vendor, source }: Login): boolean =>
  (vendor.take(readDocument(source))?.renewAt ?? Number.POSITIVE_INFINITY) <= Date.now();

/** Resolves when this turn may take the login. Dispose of the result when the turn has ended. */
export async function awaitRenewal(login: Login, signal: AbortSignal): Promise<Disposable | undefined> {
  const key = `${login.source}\0${login.vendor.name}`;
  for (; !login.token && isDue(login); await sleep(POLL_MS)) {
    signal.throwIfAborted();
    const renewer = renewers.get(key);
    if (renewer && Date.now() - renewer.since > RENEWAL_TIMEOUT_MS) break;
    if (renewer) continue;
    const claim = { since: Date.now() };
    renewers.set(key, claim);
    return { [Symbol.dispose]: () => void (renewers.get(key) === claim && renewers.delete(key)) };
  }
  // It has been renewed, so whoever finds it due next is a new renewer.
  if (!isDue(login)) renewers.delete(key);
  return undefined;
}
