// A `tangle serve` in a world of its own, and users on other machines who have only a key for it.
import { createWorld, until, type World, type WorldOptions } from "../support/world.ts";

export interface ServerOptions extends WorldOptions {
  flags?: string[];
}

export interface CallOptions {
  key?: string;
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

const NO_PROVIDERS = {
  ANTHROPIC_API_KEY: undefined,
  ANTHROPIC_BASE_URL: undefined,
  OPENAI_API_KEY: undefined,
  OPENAI_BASE_URL: undefined,
};

export async function startServer({ flags = [], ...options }: ServerOptions = {}) {
  const world = createWorld(options);
  const clients: World[] = [];

  async function launch(port: string) {
    const started = world.start([
      "serve",
      "--port",
      port,
      ...(flags.includes("--drain") ? [] : ["--drain", "0"]),
      ...flags,
    ]);
    const address = () => started.output("stdout").match(/Listening on (\S+)\n/)?.[1];
    await until(() => address() || started.child.exitCode !== null, "the server to listen");
    if (!address()) throw new Error(`The server did not start\n${(await started.finished).stderr}`);
    return { ...started, url: address() as string };
  }
  let running = await launch("0");
  const { url } = running;

  const createKey = async (name: string, ...more: string[]): Promise<{ key: string; keyId: string }> =>
    (await world.ok(["serve", "keys", "create", "--name", name, "--json", ...more])).json;

  /** Resolves, once it has gone, to its exit code and output. */
  function kill(signal: NodeJS.Signals = "SIGKILL") {
    running.child.kill(signal);
    return running.finished;
  }

  return {
    /** The server's machine. Its `model` is the one that agents reach. */
    world,
    model: world.model,
    url,
    createKey,
    kill,
    pid: () => running.child.pid,

    /** The lines that this run of the server has logged. */
    logs: () =>
      running
        .output("stderr")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line)),

    /** Kills it if it is running, and starts it again on the same port. */
    async restart() {
      await kill();
      running = await launch(new URL(url).port);
    },

    /** Another machine, with a new key of this name and no provider keys. It is removed with the server. */
    async client(name = "alice", { env, ...rest }: WorldOptions = {}) {
      const made = await createKey(name);
      const client = createWorld({
        ...rest,
        env: { ...NO_PROVIDERS, TANGLE_BASE_URL: url, TANGLE_API_KEY: made.key, ...env },
      });
      clients.push(client);
      return { ...client, ...made };
    },

    /** One plain request, such as `call("GET /v1/sandboxes", { key })`. */
    call(route: string, { key, body, headers, signal }: CallOptions = {}) {
      const [method, path] = route.split(" ");
      return fetch(url + path, {
        method,
        signal,
        headers: { ...(key && { authorization: `Bearer ${key}` }), ...headers },
        body: body === undefined ? undefined : JSON.stringify(body),
      });
    },

    async [Symbol.asyncDispose]() {
      await kill("SIGTERM");
      for (const client of clients) client.env.TANGLE_BASE_URL = undefined;
      await Promise.all([...clients, world].map((one) => one[Symbol.asyncDispose]()));
    },
  };
}

export type Server = Awaited<ReturnType<typeof startServer>>;
export type Client = Awaited<ReturnType<Server["client"]>>;
