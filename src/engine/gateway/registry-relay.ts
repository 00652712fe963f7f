// Answers for the user's registries under their own addresses, so that lockfiles stay true, and adds the token to reads.
// It answers for the hosts of tied secrets in the same way.
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { messageOf } from "../../base/errors.ts";
import { formsOf, maskForms } from "../../base/mask.ts";
import { tryRead } from "../../base/try-read.ts";
import { proxyFor } from "../../base/user-proxy.ts";
import { PLACEHOLDER, type Registry, type RegistrySettings } from "../../formats/registries/settings.ts";
import type { TiedSecret } from "../secrets/granted.ts";
import type { Certificate } from "./certificate.ts";
import { addSecrets, secretsFor, withoutSecrets } from "./tied-secrets.ts";

/** npm's audit, and a fetch of an index that is a git repository. */
const READS_BY_POST = /\/-\/npm\/v1\/security\/(advisories\/bulk|audits(\/quick)?)$|\/git-upload-pack$/;
/** Where npm's registry, Artifactory and Nexus answer a GET with credentials. */
const GIVES_CREDENTIALS =
  /\/-\/(npm\/v1\/(tokens|user)|user|v1)(\/|$)|\/api\/npm\/([^/]+\/)?auth(\/|$)|\/api\/security\//i;
/** Registries often keep their files beside the index, and not under it. */
const PACKAGE_FILE = /\.(tgz|whl|whl\.metadata|crate)$|\/packages\/.+\.(tar\.gz|zip)$|\/crates\/.+\/download$/;
const HOP_HEADERS = [
  "host",
  "connection",
  "keep-alive",
  "transfer-encoding",
  "proxy-authorization",
  "proxy-connection",
];
const METHOD_OVERRIDES = ["x-http-method-override", "x-http-method", "x-method-override"];

const withTokenOn = ({ origin }: URL, registries: Registry[]): Registry[] =>
  registries.filter(
    ({ url, authorization, pathToken }) => (authorization || pathToken) && url.startsWith(`${origin}/`),
  );

/** The token that a read of this address gets. */
export function authorizationFor(url: URL, registries: Registry[]): string | undefined {
  const path = tryRead(() => decodeURIComponent(url.pathname))?.replace(/\/+/g, "/");
  if (!path || /\.\.|[;\\%]/.test(path) || url.searchParams.has("_method")) return undefined;
  if (GIVES_CREDENTIALS.test(path)) return undefined;
  const onHost = withTokenOn(url, registries);
  const above = onHost.filter((one) => `${url.origin}${url.pathname}/`.startsWith(one.url));
  const nearest = above.sort((a, b) => b.url.length - a.url.length)[0];
  return (nearest ?? (PACKAGE_FILE.test(path) ? onHost[0] : undefined))?.authorization;
}

/** Puts a registry's token back in its place in the path. Returns it, so that it can be taken out of the answer. */
function addPathToken(url: URL, registries: Registry[]): [string, string][] {
  if (GIVES_CREDENTIALS.test(url.pathname)) return [];
  const { pathToken } =
    registries.find(
      ({ url: real, pathToken }) => pathToken && `${url.href}/`.startsWith(real.replace(pathToken, PLACEHOLDER)),
    ) ??
    registries.find(
      ({ url: real, pathToken }) =>
        pathToken &&
        PACKAGE_FILE.test(url.pathname) &&
        url.href.startsWith(`${real.split(pathToken)[0]}${PLACEHOLDER}/`),
    ) ??
    {};
  if (!pathToken) return [];
  url.pathname = url.pathname.replace(PLACEHOLDER, () => pathToken);
  return [[pathToken, PLACEHOLDER]];
}

function without(headers: Headers, names: string[]): Headers {
  const copy = new Headers(headers);
  for (const name of names) copy.delete(name);
  return copy;
}

const refusal = (status: number, reason: string): Response => new Response(`tangle: ${reason}\n`, { status });

interface Destination {
  origin: string;
  /** The sandbox could reach this host anyway, so other requests pass too, with no token. */
  isOpen: boolean;
}

export class RegistryRelay {
  private readonly servers = new Map<string, Bun.Server<undefined>>();
  /** By the port of our own end. Any user of this machine can connect, and is refused for not being here. */
  private readonly destinations = new Map<number | undefined, Destination>();
  private authorities?: string[];

  constructor(
    private readonly settings: RegistrySettings,
    private readonly certificate: Certificate | undefined,
    private readonly secrets: TiedSecret[] = [],
  ) {}

  /** Only a registry can be read at a private address that the user has not allowed. */
  isRegistry({ origin }: URL): boolean {
    return this.settings.registries.some(({ url }) => new URL(url).origin === origin);
  }

  /** A public mirror with no token is reached as any other host is. */
  isNeededFor(url: URL): boolean {
    const hasToken = withTokenOn(url, this.settings.registries).length + secretsFor(url, this.secrets).length > 0;
    return hasToken || !this.checksCertificate(url);
  }

  /** A connection that behaves as one to the registry would. */
  async connect(url: URL, isOpen: boolean): Promise<Socket> {
    const socket = connect({
      host: "127.0.0.1",
      port: this.serverFor(url.protocol).port as number,
      allowHalfOpen: true,
    });
    await once(socket, "connect");
    const { localPort } = socket;
    this.destinations.set(localPort, { origin: url.origin, isOpen });
    return socket.on("error", () => {}).on("close", () => this.destinations.delete(localPort));
  }

  close(): void {
    for (const server of this.servers.values()) void server.stop(true);
  }

  private checksCertificate({ host, hostname }: URL): boolean {
    return !this.settings.uncheckedHosts.has(host) && !this.settings.uncheckedHosts.has(hostname);
  }

  private serverFor(protocol: string): Bun.Server<undefined> {
    const server =
      this.servers.get(protocol) ??
      Bun.serve({
        hostname: "127.0.0.1",
        port: 0,
        idleTimeout: 0,
        development: false,
        tls: protocol === "https:" ? this.certificate : undefined,
        fetch: (request, own) => {
          const peer = own.requestIP(request);
          const destination = peer?.address === "127.0.0.1" && this.destinations.get(peer.port);
          return destination ? this.relay(request, destination) : refusal(403, "this is no sandbox's connection");
        },
        error: (error) =>
          refusal(
            502,
            `cannot reach the host: ${maskForms(messageOf(error), formsOf([...this.secrets.map(({ value }) => value), ...this.settings.registries.flatMap(({ pathToken }) => pathToken ?? [])]))}`,
          ),
      });
    this.servers.set(protocol, server);
    return server;
  }

  private async relay(request: Request, { origin, isOpen }: Destination): Promise<Response> {
    const { caller, registries, certificates } = this.settings;
    const { method, body, signal } = request;
    const { pathname, search } = new URL(request.url);
    const url = new URL(origin + pathname + search);
    const isRead = method === "GET" || method === "HEAD" || (method === "POST" && READS_BY_POST.test(pathname));
    if (!isRead && !isOpen) return refusal(403, `a sandbox may only read from ${url.host}`);
    const headers = without(request.headers, [...HOP_HEADERS, ...METHOD_OVERRIDES]);
    const authorization = isRead && authorizationFor(url, registries);
    if (authorization) headers.set("authorization", authorization);
    // Otherwise `fetch` would ask for a compression that the tool did not.
    if (!headers.has("accept-encoding")) headers.set("accept-encoding", "identity");
    const secrets = secretsFor(url, this.secrets);
    const swaps = [
      ...(secrets.length > 0 ? addSecrets(url, headers, secrets) : []),
      ...(isRead ? addPathToken(url, registries) : []),
    ];
    const swapped = swaps.length > 0 && new Map(swaps);
    const { getCACertificates } = await import("node:tls");
    this.authorities ??= [...getCACertificates("bundled"), ...getCACertificates("system"), ...certificates];
    const rejectUnauthorized = this.checksCertificate(url);
    const response = await fetch(url, {
      ...{ method, headers, body, signal, redirect: "manual", decompress: Boolean(swapped) },
      proxy: proxyFor(url, caller)?.href,
      tls: url.protocol === "https:" ? { ca: this.authorities, rejectUnauthorized } : undefined,
    });
    // A session's cookie is as good as the token.
    const kept = without(response.headers, [
      ...HOP_HEADERS,
      ...(authorization || (swapped && secrets.length === 0) ? ["set-cookie"] : []),
    ]);
    if (swapped) kept.delete("content-encoding");
    const answer = new Response(method === "HEAD" ? null : response.body, { status: response.status, headers: kept });
    return swapped ? withoutSecrets(answer, swapped) : answer;
  }
}
