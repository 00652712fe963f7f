// A sandbox's only ways to the network: the HTTP proxy, and the loopback addresses and ports that are forwarded.
import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import { messageOf } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { bareHost, basicAuth, portOf, proxyFor } from "../../base/user-proxy.ts";
import type { Stream } from "../../channel/stream.ts";
import type { EgressRule } from "../../drivers/driver.ts";
import { judge, namedPorts, outsideLimit } from "./network-policy.ts";
import type { RegistryRelay } from "./registry-relay.ts";

const MAX_HEAD_BYTES = 64 * 1024;
const CONNECT_TIMEOUT_MS = 10_000;
/** ssh, HTTP and HTTPS. */
const USUAL_PORTS = [22, 80, 443];

interface ProxyRequest {
  method: string;
  url: URL;
  version: string;
  /** Header lines, less those meant for this hop. */
  headers: string[];
  /** Bytes that came after the head. */
  rest: Uint8Array;
}

async function readHead(incoming: AsyncIterator<Uint8Array>): Promise<ProxyRequest | undefined> {
  let seen = Buffer.alloc(0);
  while (!seen.includes("\r\n\r\n")) {
    const { done, value } = await incoming.next();
    if (done || seen.length > MAX_HEAD_BYTES) return undefined;
    seen = Buffer.concat([seen, value]);
  }
  const end = seen.indexOf("\r\n\r\n");
  const [first = "", ...lines] = seen.toString("latin1", 0, end).split(/\r\n|\r|\n/);
  const [, method, target, version] = first.match(/^([A-Z]+) (\S+) (HTTP\/1\.[01])$/) ?? [];
  const url = URL.parse(method === "CONNECT" ? `https://${target}` : (target ?? ""));
  if (!method || !version || !url || (method !== "CONNECT" && url.protocol !== "http:")) return undefined;
  const headers = lines.filter((line) => line && !/^(host|connection|keep-alive|proxy-[\w-]+):/i.test(line));
  return { method, url, version, headers, rest: seen.subarray(end + 4) };
}

function reply(stream: Stream, status: string, reason: string): Promise<void> {
  const body = `tangle: ${reason}\n`;
  const head = `HTTP/1.1 ${status}\r\nContent-Type: text/plain\r\nContent-Length: ${Buffer.byteLength(body)}`;
  return stream.write(Buffer.from(`${head}\r\nConnection: close\r\n\r\n${body}`));
}

async function dial(hosts: string[], port: number, secure: boolean, closed: AbortSignal): Promise<Socket> {
  let failure: unknown = new Error("the name does not resolve");
  for (const host of hosts) {
    const options = { host, port, allowHalfOpen: true, servername: isIP(host) ? undefined : host };
    const socket = secure ? (await import("node:tls")).connect(options) : connect(options);
    try {
      const signal = AbortSignal.any([closed, AbortSignal.timeout(CONNECT_TIMEOUT_MS)]);
      await once(socket, secure ? "secureConnect" : "connect", { signal });
      return socket.on("error", () => {});
    } catch (error) {
      socket.destroy();
      failure = error;
    }
  }
  throw failure;
}

const dialProxy = (proxy: URL, closed: AbortSignal): Promise<Socket> =>
  dial([bareHost(proxy)], portOf(proxy), proxy.protocol === "https:", closed);

/** The head to send on: to the user's proxy if there is one, else to the server itself. */
function forwardedHead({ method, url, version, headers }: Omit<ProxyRequest, "rest">, proxy?: URL): string {
  const login = proxy?.username && decodeURIComponent(`${proxy.username}:${proxy.password}`);
  const auth = login ? [`Proxy-Authorization: ${basicAuth(login)}`] : [];
  const authority = `${url.hostname}:${portOf(url)}`;
  const path = `${proxy ? url.origin : ""}${url.pathname}${url.search}`;
  const lines =
    method === "CONNECT"
      ? [`CONNECT ${authority} ${version}`, `Host: ${authority}`]
      : [`${method} ${path} ${version}`, `Host: ${url.host}`, "Connection: close", ...headers];
  return `${[...lines, ...auth].join("\r\n")}\r\n\r\n`;
}

async function upload(
  first: Uint8Array,
  more: AsyncIterable<Uint8Array>,
  socket: Socket,
  limit: number,
): Promise<void> {
  let allowed = limit;
  const write = (bytes: Uint8Array): Promise<unknown> => {
    const part = bytes.subarray(0, allowed);
    allowed -= part.length;
    return new Promise((resolve) => (part.length > 0 ? socket.write(part, resolve) : resolve(undefined)));
  };
  await write(first);
  for await (const bytes of more) await write(bytes);
  socket.end();
}

/** Some servers offer keep-alive whatever they were asked, but a connection here leads to one host for one request. */
async function* withoutKeepAlive(response: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let head: Buffer | undefined = Buffer.alloc(0);
  for await (const bytes of response) {
    if (!head) {
      yield bytes;
      continue;
    }
    head = Buffer.concat([head, bytes]);
    const end = head.indexOf("\r\n\r\n");
    if (end < 0 && head.length <= MAX_HEAD_BYTES) continue;
    const lines = head.toString("latin1", 0, Math.max(end, 0)).replace(/^connection:.*/gim, "Connection: close");
    yield Buffer.concat([Buffer.from(lines, "latin1"), head.subarray(Math.max(end, 0))]);
    head = undefined;
  }
  if (head) yield head;
}

export interface Route {
  rule: EgressRule;
  caller: CallerEnv;
  registryAt(url: URL): Promise<RegistryRelay | undefined>;
  onUnreachable(refusedHost?: string): void;
}

/** A connection to one of the user's registries. They are within any limit for set-up, and else only if it names them. */
async function dialRegistry(url: URL, { rule, caller, registryAt }: Route): Promise<Socket | undefined> {
  const relay = await registryAt(url);
  if (!relay || (!rule.registries && outsideLimit(url, rule))) return undefined;
  const isOpen = "addresses" in (await judge(url, rule, Boolean(proxyFor(url, caller))));
  return (isOpen ? relay.isNeededFor(url) : relay.isRegistry(url)) ? relay.connect(url, isOpen) : undefined;
}

async function pipe(
  stream: Stream,
  socket: Socket,
  sending: Promise<void>,
  answer: AsyncIterable<Uint8Array>,
): Promise<void> {
  const hangUp = (): void => void socket.destroy();
  stream.signal.addEventListener("abort", hangUp);
  sending.catch(hangUp);
  await stream.writeAll(answer).finally(hangUp);
}

/** The ports worth listening on for a name that the sandbox has looked up. With none, it does not resolve. */
export async function openPorts(name: string, registries: string[], route: Route): Promise<number[]> {
  const { rule, caller } = route;
  if (!/^[\w.-]+$/.test(name) || !URL.canParse(`https://${name}`)) return [];
  const urlAt = (port: number): URL => new URL(`https://${name}:${port}`);
  const relayed = registries.map((origin) => new URL(origin)).filter(({ hostname }) => hostname === name);
  const ports = new Set([...USUAL_PORTS, ...namedPorts(name, rule), ...relayed.map(portOf)]);
  const within = [...ports].filter((port) => !outsideLimit(urlAt(port), rule));
  if (relayed.length > 0 && (rule.registries || within.length > 0)) return [...ports];
  const url = urlAt(within.at(-1) ?? 443);
  const proxy = proxyFor(url, caller);
  const verdict = await judge(url, rule, Boolean(proxy));
  if ("addresses" in verdict) return proxy || verdict.addresses.length > 0 ? within : [];
  route.onUnreachable(name);
  return [];
}

async function tunnelThrough(proxy: URL, url: URL, closed: AbortSignal): Promise<Socket> {
  const socket = await dialProxy(proxy, closed);
  socket.write(forwardedHead({ method: "CONNECT", url, version: "HTTP/1.1", headers: [] }, proxy), "latin1");
  let seen = Buffer.alloc(0);
  const signal = AbortSignal.any([closed, AbortSignal.timeout(CONNECT_TIMEOUT_MS)]);
  try {
    while (!seen.includes("\r\n\r\n")) {
      await once(socket, "readable", { signal });
      seen = Buffer.concat([seen, socket.read() ?? Buffer.alloc(0)]);
    }
    if (!/^HTTP\S+ 2/.test(seen.toString("latin1"))) throw new Error("the proxy refused");
  } catch (error) {
    socket.destroy();
    throw error;
  }
  socket.unshift(seen.subarray(seen.indexOf("\r\n\r\n") + 4));
  return socket;
}

/** Plain TCP to `host:port`. */
export async function serveForward(stream: Stream, host: string, route: Route): Promise<void> {
  const url = new URL(`https://${host}`);
  let socket = (await dialRegistry(new URL(`http://${host}`), route)) ?? (await dialRegistry(url, route));
  if (!socket) {
    const proxy = proxyFor(url, route.caller);
    const verdict = await judge(url, route.rule, Boolean(proxy));
    if ("denied" in verdict) return route.onUnreachable(host);
    const { signal } = stream;
    socket = await (proxy ? tunnelThrough(proxy, url, signal) : dial(verdict.addresses, portOf(url), false, signal));
  }
  await pipe(stream, socket, upload(new Uint8Array(), stream.bytes(), socket, Number.POSITIVE_INFINITY), socket);
}

export async function serveProxy(stream: Stream, route: Route): Promise<void> {
  const { rule, caller, onUnreachable } = route;
  const unreachable = (status: string, reason: string, refusedHost?: string): Promise<void> => {
    onUnreachable(refusedHost);
    return reply(stream, status, reason);
  };
  const incoming = stream.bytes();
  const request = await readHead(incoming);
  if (!request) return reply(stream, "400 Bad Request", "this is an HTTP proxy");
  const { url, headers } = request;
  const tunnel = request.method === "CONNECT";
  // Yarn 4 asks for a tunnel to a plain HTTP registry too.
  const asPlain = new URL(`http://${url.hostname}:${portOf(url)}`);
  const registry = (await dialRegistry(url, route)) ?? (tunnel ? await dialRegistry(asPlain, route) : undefined);
  const proxy = registry ? undefined : proxyFor(url, caller);
  const verdict = registry ? { addresses: [] } : await judge(url, rule, Boolean(proxy));
  if ("denied" in verdict) return unreachable("403 Forbidden", verdict.denied, url.host);
  if (proxy && !/^https?:$/.test(proxy.protocol)) {
    return unreachable("502 Bad Gateway", "only http and https proxies are supported");
  }
  // The user's proxy would take a second request on this connection unchecked, so only this one's body is sent.
  const oneRequest = proxy && !tunnel;
  if (oneRequest && headers.some((line) => /^transfer-encoding\s*:/i.test(line))) {
    return reply(stream, "411 Length Required", "a plain HTTP request through your proxy needs a Content-Length");
  }
  const length = Number(headers.join("\n").match(/^content-length:\s*(\d+)\s*$/im)?.[1] ?? 0);

  let socket: Socket;
  try {
    socket = proxy
      ? await dialProxy(proxy, stream.signal)
      : (registry ?? (await dial(verdict.addresses, portOf(url), false, stream.signal)));
  } catch (error) {
    return unreachable("502 Bad Gateway", `cannot reach ${(proxy ?? url).host}: ${messageOf(error)}`);
  }
  async function* answer(): AsyncGenerator<Uint8Array> {
    if (tunnel && !proxy) yield Buffer.from("HTTP/1.1 200 Connection Established\r\n\r\n");
    yield* tunnel ? socket : withoutKeepAlive(socket);
  }
  if (!tunnel || proxy) socket.write(forwardedHead(request, proxy), "latin1");
  await pipe(
    stream,
    socket,
    upload(request.rest, incoming, socket, oneRequest ? length : Number.POSITIVE_INFINITY),
    answer(),
  );
}
