import { TangleError } from "../base/errors.ts";
import { sendToEngine } from "./local-transport.ts";
import { sendToHost } from "./remote-transport.ts";
import type { Sender } from "./request.ts";
import { chooseTarget, type Target, type TargetOptions } from "./target.ts";

/** The one way to sandboxes, wherever they run. */
export interface Client extends Sender {
  target: Target;
  /** Aborts every request that names no signal of its own. */
  signal?: AbortSignal;
}

export function createClient(
  target: Target,
  { signal, startsEngine = true }: { signal?: AbortSignal; startsEngine?: boolean } = {},
): Client {
  const send: Client["send"] = (method, path, options) => {
    const request = { method, path, signal, ...options };
    return target.kind === "local" ? sendToEngine(target, request, startsEngine) : sendToHost(target, request);
  };
  return { target, signal, send };
}

/** The client that a command's global flags and the environment ask for. */
export function connect({ globals, signal }: { globals: TargetOptions; signal: AbortSignal }): Client {
  return createClient(chooseTarget(globals), { signal });
}

/** The same client, with its requests aborted by `signal` in place of its own. */
export function withSignal(client: Client, signal: AbortSignal | undefined): Client {
  const send: Client["send"] = (method, path, options) => client.send(method, path, { signal, ...options });
  return { target: client.target, signal, send };
}

/** Aborts when either the client's signal or `other` does. */
export const eitherSignal = ({ signal }: Client, other: AbortSignal): AbortSignal =>
  signal ? AbortSignal.any([signal, other]) : other;

/** Runs `work` with a client whose requests end after `ms`, if that is given. */
export function withinTimeout<T>(
  client: Client,
  ms: number | undefined,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  if (!ms) return work(client);
  const deadline = AbortSignal.timeout(ms);
  return work(withSignal(client, eitherSignal(client, deadline))).catch((thrown) => {
    throw deadline.aborted ? new TangleError("TIMEOUT", "It took longer than --timeout") : thrown;
  });
}
