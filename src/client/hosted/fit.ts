// Our server takes every request as it is. Any other host gets only what Tangle documents.

import { HOSTED_URL, PLATFORM_URL } from "../../api/remote-host.ts";
import { TangleError } from "../../base/errors.ts";
import { ourServers, sendWithRetries } from "../remote-retries.ts";
import type { ApiRequest } from "../request.ts";
import type { Target } from "../target.ts";
import { lacking } from "./lacking.ts";

interface Asker {
  target: Target;
  signal?: AbortSignal;
}

const otherHosts = new Set([HOSTED_URL, PLATFORM_URL]);

/** Asks the host, with no key, unless an earlier answer has told. */
export async function isHosted({ target, signal }: Asker): Promise<boolean> {
  if (target.kind === "local" || ourServers.has(target.baseUrl)) return false;
  const { baseUrl } = target;
  if (otherHosts.has(baseUrl)) return true;
  await sendWithRetries(baseUrl, { method: "GET", path: "/health", signal }).then(
    (answer) => answer.body?.cancel(),
    (thrown) => {
      // A refusal tells as much as an answer. A gateway's error, in front of a server that is down, tells nothing.
      const { status = 500 } = TangleError.from(thrown).advice;
      if (status >= 500 || status === 429) throw thrown;
    },
  );
  if (!ourServers.has(baseUrl)) otherHosts.add(baseUrl);
  return !ourServers.has(baseUrl);
}

/** For work that would have cost something by the time the host refused its request. */
export async function requireOurEngine(asker: Asker, what: string): Promise<void> {
  if (await isHosted(asker)) throw lacking(what);
}

/** The request as its host takes it. A request that suits both kinds is sent without asking which this is. */
export async function fitToHost(target: Target, request: ApiRequest): Promise<ApiRequest> {
  if (target.kind === "local" || ourServers.has(target.baseUrl)) return request;
  const { documentedForm } = await import("./documented.ts");
  const fitted = await Promise.try(() => documentedForm(request)).catch(TangleError.from);
  if (Bun.deepEquals(fitted, request) || !(await isHosted({ target, signal: request.signal }))) return request;
  if (fitted instanceof TangleError) throw fitted;
  return fitted;
}
