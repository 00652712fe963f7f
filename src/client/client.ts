import { messageOf, TangleError } from "../base/errors.ts";
import { localTransport } from "./local-transport.ts";
import { remoteTransport } from "./remote-transport.ts";
import type { ApiRequest } from "./request.ts";
import { chooseTarget, type Target, type TargetOptions } from "./target.ts";

type Options = Omit<ApiRequest, "method" | "path">;

/** The one way to sandboxes, wherever they run. */
export interface Client {
  target: Target;
  /** Aborts every request that names no signal of its own. */
  signal?: AbortSignal;
  /** A successful response with its body unread. `call` is the typed way to it. */
  send(method: ApiRequest["method"], path: string, options?: Options): Promise<Response>;
}

export function readJson<Reply>(response: Response): Promise<Reply> {
  return (response.json() as Promise<Reply>).catch((thrown) => {
    throw new TangleError("UNAVAILABLE", "The server's answer could not be read", { cause: messageOf(thrown) });
  });
}

export function createClient(
  target: Target,
  { signal, startsEngine = true }: { signal?: AbortSignal; startsEngine?: boolean } = {},
): Client {
  const transport = target.kind === "local" ? localTransport(target, startsEngine) : remoteTransport(target);
  const send: Client["send"] = (method, path, options) => transport({ method, path, signal, ...options });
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
