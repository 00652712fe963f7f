import { messageOf, TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { readUserStream } from "../../formats/user-file.ts";

const TIMEOUT_MS = 30_000;
const MAX_REDIRECTS = 5;

export interface Download {
  /** What errors call it. */
  name: string;
  signal: AbortSignal;
  accept?: string;
  /** Sent to the first URL's origin and to no other. */
  token?: string;
  /** The next step after an answer with this status. */
  adviseOn?(status: number): string | undefined;
}

async function follow(first: URL, { name, accept = "*/*", token }: Download, signal: AbortSignal): Promise<Response> {
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    if (url.protocol !== "https:") {
      throw new TangleError("SOURCE_INVALID", `Cannot fetch ${name}`, { cause: `${url.origin} is not https` });
    }
    const headers = { accept, ...(token && url.origin === first.origin && { authorization: `Bearer ${token}` }) };
    const response = await fetch(url, { headers, signal, redirect: "manual" });
    const location = response.status >= 300 && response.status < 400 && response.headers.get("location");
    if (!location) return response;
    await response.body?.cancel();
    url = new URL(location, url);
  }
  throw new TangleError("SOURCE_INVALID", `Cannot fetch ${name}`, { cause: "it redirects too many times" });
}

function refusal({ status, headers }: Response, { name, adviseOn }: Download): TangleError {
  const isRateLimit = status === 429 || (status === 403 && headers.get("x-ratelimit-remaining") === "0");
  const code = isRateLimit ? "QUOTA_EXCEEDED" : status >= 500 ? "UNAVAILABLE" : "SOURCE_INVALID";
  const cause = isRateLimit ? "the rate limit is used up" : status === 404 ? "it was not found" : undefined;
  return new TangleError(code, `Cannot fetch ${name}`, {
    status,
    cause,
    nextStep: adviseOn?.(isRateLimit ? 429 : status),
  });
}

/** The text at an https URL, within the limits on size and time. */
export async function download(url: URL, options: Download): Promise<string> {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const response = await follow(url, options, AbortSignal.any([options.signal, timeout]));
    if (!response.ok) throw refusal(response, options);
    return await readUserStream(response.body ?? new Blob().stream(), options.name, LIMITS.profileBytes);
  } catch (thrown) {
    options.signal.throwIfAborted();
    if (thrown instanceof TangleError) throw thrown;
    throw new TangleError("NETWORK_ERROR", `Cannot fetch ${options.name}`, {
      cause: timeout.aborted ? `it took more than ${TIMEOUT_MS / 1000} seconds` : messageOf(thrown),
    });
  }
}
