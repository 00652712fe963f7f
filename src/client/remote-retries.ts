// One request to a host, tried again by the rules that Tangle documents.

import { SERVER_HEADER } from "../api/remote-host.ts";
import { TangleError } from "../base/errors.ts";
import { VERSION } from "../base/local-engine.ts";
import {
  type ApiRequest,
  errorFromResponse,
  isRepeatable,
  MAX_ATTEMPTS,
  pause,
  sendOver,
  wasNeverDelivered,
} from "./request.ts";

const MAX_WAIT_MS = 4000;
const CAPACITY_PATIENCE_MS = 150_000;

/** The hosts that have answered as `tangle serve`. */
export const ourServers: Set<string> = new Set();

/** A server's volume can take several minutes to move to another node. */
export const RESTART_PATIENCE_MS: number = 10 * 60_000;

/**
 * The servers on which this command has seen a run end, each with how to say that it is being waited for. A stopping
 * server lets a run finish, and the command then needs the next one for the result.
 */
export const awaitedServers: Map<string, () => void> = new Map();

const backoffMs = (attempts: number): number => Math.min(125 * 2 ** attempts, MAX_WAIT_MS) * (0.75 + Math.random() / 4);

function retryAfterMs({ headers }: Response): number | undefined {
  const value = headers.get("retry-after") ?? "";
  const ms = /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.min(Math.max(ms, 0), MAX_WAIT_MS);
}

const redirected = (baseUrl: string, { headers }: Response): TangleError =>
  new TangleError("UNAVAILABLE", `${baseUrl} redirects to ${headers.get("location")}`, {
    cause: "a key and a request go only to the host that you named",
    nextStep: "If you trust that address, name it with --base-url.",
  });

export async function sendWithRetries(
  baseUrl: string,
  request: ApiRequest,
  apiKey?: () => Promise<string | undefined>,
): Promise<Response> {
  const began = Date.now();
  let attempts = 0;

  async function prepare(): Promise<Record<string, string>> {
    attempts++;
    const key = await apiKey?.();
    return { "user-agent": `tangle/${VERSION}`, ...(key && { authorization: `Bearer ${key}` }) };
  }
  function hasAttemptsLeft(): boolean {
    if (attempts < MAX_ATTEMPTS) return true;
    if (attempts === MAX_ATTEMPTS) awaitedServers.get(baseUrl)?.();
    return awaitedServers.has(baseUrl) && Date.now() - began < RESTART_PATIENCE_MS;
  }
  async function onDropped(failure: Error): Promise<void> {
    if (!(isRepeatable(request) || wasNeverDelivered(failure)) || !hasAttemptsLeft()) {
      throw new TangleError("NETWORK_ERROR", `Cannot reach ${baseUrl}`, {
        cause: failure.message,
        nextStep: "Check the address and your connection, or add --local to work on this machine.",
      });
    }
    await pause(backoffMs(attempts), request.signal);
  }
  async function onRefused(answer: Response): Promise<void> {
    if (answer.headers.has(SERVER_HEADER)) ourServers.add(baseUrl);
    const error = await errorFromResponse(answer, true);
    const askedWait = retryAfterMs(answer);
    const transient = [502, 503, 504].includes(answer.status) || (answer.status === 429 && askedWait !== undefined);
    const awaitingCapacity =
      error.code === "CAPACITY_EXHAUSTED" && request.method === "POST" && Date.now() - began < CAPACITY_PATIENCE_MS;
    // At its rate limit, or when it is stopping, our server turns a request away before anything is done for it.
    const wasTurnedAway = answer.headers.has(SERVER_HEADER) && error.advice.details?.retryAfter !== undefined;
    const mayRepeat = transient && (isRepeatable(request) || wasTurnedAway);
    if (!mayRepeat || !(awaitingCapacity || hasAttemptsLeft())) throw error;
    await pause(askedWait ?? backoffMs(attempts), request.signal);
  }

  const answer = await sendOver({ baseURL: baseUrl, redirect: "manual", prepare, onDropped, onRefused }, request);
  if (answer.headers.has(SERVER_HEADER)) ourServers.add(baseUrl);
  if (answer.ok) return answer;
  throw answer.headers.has("location") ? redirected(baseUrl, answer) : await errorFromResponse(answer, true);
}
