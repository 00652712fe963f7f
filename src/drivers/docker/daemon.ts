// A client for the Engine API, on node:http because that runs over any connection and can take one over.

import { Agent, type IncomingMessage, request } from "node:http";
import { type Duplex, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { errnoOf, messageOf, TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { splitFrames } from "../../channel/frames.ts";
import { refusal } from "../image.ts";
import { dial, type Endpoint, findEndpoints } from "./endpoint.ts";

/** Docker 20.10 and Podman 4 have it. Newer daemons may insist on a later one, which changes nothing that we use. */
const API_VERSION = "1.41";
const HELLO_TIMEOUT_MS = 30_000;

interface Call {
  query?: Record<string, string | undefined>;
  json?: unknown;
  tar?: AsyncIterable<Uint8Array>;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

interface Version {
  Version: string;
  MinAPIVersion?: string;
  Components?: { Name: string }[];
}

function unreachable({ host }: Endpoint, thrown: unknown): TangleError {
  if (thrown instanceof TangleError) return thrown;
  const errno = errnoOf(thrown);
  const what = `Docker cannot be reached at ${host}`;
  if (errno === "EACCES") {
    return new TangleError("RUNTIME_UNAVAILABLE", what, {
      cause: "you may not open its socket",
      nextStep: "Join the docker group and log in again, or use rootless Docker or Podman.",
      fix: 'sudo usermod -aG docker "$USER"',
    });
  }
  const isDown = !host.startsWith("ssh:") && (errno === "ENOENT" || errno === "ECONNREFUSED");
  const start = process.platform === "darwin" ? "open -a Docker" : "sudo systemctl start docker";
  return new TangleError("RUNTIME_UNAVAILABLE", what, {
    cause: isDown ? "no daemon is running there" : messageOf(thrown),
    nextStep: host.startsWith("ssh:")
      ? "Check that ssh logs in there without asking anything, and that docker works there."
      : "Start Docker Desktop, OrbStack, Colima, dockerd or Podman's service, or point DOCKER_HOST at one.",
    fix: isDown && host.startsWith("unix:") ? start : undefined,
  });
}

/** Its machine's memory, and which limits it can hold. */
interface Info {
  MemTotal: number;
  MemoryLimit?: boolean;
  CpuCfsQuota?: boolean;
  PidsLimit?: boolean;
}

export class Daemon {
  name = "Docker";
  version = "";
  private prefix = "";
  private known?: Info;
  private readonly agent = new Agent({ keepAlive: true, maxFreeSockets: 4 });

  constructor(
    readonly endpoint: Endpoint,
    public caller: CallerEnv,
  ) {
    this.agent.createConnection = () => dial(endpoint, this.caller);
  }

  /** Checks that it answers, and learns what it is. */
  async greet(): Promise<this> {
    const signal = AbortSignal.timeout(HELLO_TIMEOUT_MS);
    const answer = await this.json<Version>("GET", "/version", { signal }).catch((thrown) => {
      throw unreachable(this.endpoint, thrown);
    });
    const { Version, MinAPIVersion = API_VERSION, Components = [] } = answer;
    this.name = Components.some(({ Name }) => Name.includes("Podman")) ? "Podman" : "Docker";
    this.version = Version;
    this.prefix = `/v${Bun.semver.order(`${MinAPIVersion}.0`, `${API_VERSION}.0`) > 0 ? MinAPIVersion : API_VERSION}`;
    return this;
  }

  /** Asked once, as it is slow and every start needs it. */
  async info(): Promise<Info> {
    this.known ??= await this.json<Info>("GET", "/info");
    return this.known;
  }

  /** A successful response with its body unread. */
  async open(method: string, path: string, call: Call = {}): Promise<IncomingMessage> {
    return (await this.exchange(method, path, call)).response;
  }

  async json<Reply>(method: string, path: string, call: Call = {}): Promise<Reply> {
    return JSON.parse((await this.readAll(await this.open(method, path, call))) || "null");
  }

  /** Turns the request's connection into a raw two-way stream. */
  async hijack(path: string, query: Call["query"]): Promise<Duplex> {
    const { socket } = await this.exchange("POST", path, { query, headers: { connection: "Upgrade", upgrade: "tcp" } });
    if (socket) return socket;
    throw new TangleError("RUNTIME_UNAVAILABLE", `${this.name} would not attach to the container`, {
      nextStep: "If a proxy stands in front of it, let it pass upgraded connections.",
    });
  }

  private readAll(response: IncomingMessage): Promise<string> {
    return text(response).catch((thrown) => Promise.reject(unreachable(this.endpoint, thrown)));
  }

  private exchange(method: string, path: string, call: Call): Promise<{ response: IncomingMessage; socket?: Duplex }> {
    const { query = {}, json, tar, signal } = call;
    const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
    const target = `${path === "/version" ? "" : this.prefix}${path}?${new URLSearchParams(given)}`;
    const headers = { host: "docker", "content-type": tar ? "application/x-tar" : "application/json", ...call.headers };
    return new Promise((resolve, reject) => {
      const outgoing = request({ agent: this.agent, method, path: target, headers, signal });
      outgoing.on("error", (thrown) => {
        if (signal?.aborted) reject(signal.reason);
        else reject(unreachable(this.endpoint, thrown));
      });
      outgoing.on("upgrade", (response, socket, head) => {
        socket.unshift(head);
        resolve({ response, socket });
      });
      outgoing.on("response", (response) => {
        const status = response.statusCode as number;
        if (status < 400) resolve({ response });
        else this.readAll(response).then((body) => reject(refusal(this.name, status, body)), reject);
      });
      if (!tar) outgoing.end(json === undefined ? undefined : JSON.stringify(json));
      else
        Readable.from(tar)
          .on("error", (thrown) => outgoing.destroy(TangleError.from(thrown)))
          .pipe(outgoing);
    });
  }
}

const daemons = new Map<string, Daemon>();

/** The daemon at `endpoint`, keeping its connections between uses: over ssh each costs a login. */
export function reach(endpoint: Endpoint, caller: CallerEnv): Promise<Daemon> {
  const key = JSON.stringify(endpoint);
  const daemon = daemons.get(key) ?? new Daemon(endpoint, caller);
  daemons.set(key, daemon);
  daemon.caller = caller;
  return daemon.greet();
}

/** The first daemon that answers, of those that the user's environment points at. */
export async function findDaemon(caller: CallerEnv): Promise<Daemon> {
  let failure: unknown;
  for (const endpoint of findEndpoints(caller)) {
    try {
      return await reach(endpoint, caller);
    } catch (thrown) {
      failure ??= thrown;
    }
  }
  throw failure;
}

const HEADER_BYTES = 8;
const STDERR = 2;

/** An attached container's stdout. Each piece comes behind a header: its stream (1 byte), padding (3), its length (4). */
export async function* demultiplex(
  chunks: AsyncIterable<Uint8Array>,
  onStderr: (bytes: Uint8Array) => void,
): AsyncGenerator<Uint8Array> {
  for await (const frame of splitFrames(chunks, HEADER_BYTES, (header) => header.readUInt32BE(4))) {
    if (frame[0] === STDERR) onStderr(frame.subarray(HEADER_BYTES));
    else yield frame.subarray(HEADER_BYTES);
  }
}
