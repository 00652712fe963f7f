// What a server's users may not ask of its machine.

import { isIP } from "node:net";
import { hostsOf } from "../../api/egress-policy.ts";
import type { HubServer } from "../../api/hub.ts";
import type { CreateSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { bareHost, portOf, proxyFor } from "../../base/user-proxy.ts";
import type { Access } from "../../workspace/snapshot/clone.ts";
import type { Context, Remote } from "../engine.ts";
import { judge, parseAllowHost } from "../gateway/network-policy.ts";
import { offersEnvironment } from "./offers.ts";

type Caller = Pick<Context, "caller">;

const forbidden = (what: string, nextStep: string): TangleError => new TangleError("FORBIDDEN", what, { nextStep });

/** A host as a URL writes it. */
const bracketed = (host: string): string => (host.includes(":") ? `[${host}]` : host);

const privateAddress = (url: URL): TangleError =>
  forbidden(
    `This server does not connect to ${url.host}, which is not a public address`,
    `Its operator can allow that with \`tangle serve --allow-host ${url.host}\`.`,
  );

/** The checked addresses to connect to, so that a second look-up cannot lead elsewhere. None when a proxy connects. */
async function reachableAddresses({ caller }: Caller, remote: Remote, url: URL): Promise<string[]> {
  const viaProxy = Boolean(proxyFor(url, caller));
  const verdict = await judge(url, { mode: "public", allowHosts: remote.privateHosts, alsoPublic: true }, viaProxy);
  if ("denied" in verdict) throw privateAddress(url);
  if (viaProxy) return [];
  if (verdict.addresses.length > 0) return verdict.addresses;
  throw new TangleError("NETWORK_ERROR", `The server cannot find ${bareHost(url)}`, { nextStep: "Check the address." });
}

/** The gateway checks every connection in any case. This only says so before anything is copied. */
async function checkAllowHosts(allowHosts: string[], { privateHosts }: Remote): Promise<void> {
  for (const { host, port, subdomains } of allowHosts.map(parseAllowHost)) {
    const isAllowed = privateHosts.some((one) => parseAllowHost(one).host === host);
    if (subdomains || (isAllowed && port === undefined)) continue;
    const url = new URL(`http://${bracketed(host)}:${port ?? 80}`);
    if ("denied" in (await judge(url, { mode: "public", allowHosts, privateHosts }, false))) throw privateAddress(url);
  }
}

export async function admitSandbox(remote: Remote, request: CreateSandbox): Promise<void> {
  const { source, runtime, environment, network, egressPolicy } = request;
  if (source && "path" in source && source.path !== undefined) {
    throw forbidden("A folder on the server cannot be a source", "Upload yours with --from, or give --git-url.");
  }
  if (runtime && !remote.runtimes.includes(runtime)) {
    throw forbidden(
      `This server does not offer the ${runtime} runtime`,
      `Use --runtime ${remote.runtimes.join(" or ")}.`,
    );
  }
  // An image's name is an address for the daemon to pull from, or one of the operator's own images.
  if (environment && !offersEnvironment(remote, environment)) {
    throw forbidden(
      `This server does not offer the environment ${environment}`,
      "Leave out --environment, or ask its operator to add it with `tangle serve --allow-environment`.",
    );
  }
  const policyHosts = egressPolicy && hostsOf(egressPolicy).map(({ host }) => host);
  await checkAllowHosts(policyHosts ?? network?.allowHosts ?? [], remote);
}

/** How to clone for a server's user: from one checked address, with none of the operator's config, logins or keys. */
export async function anonymousAccess(
  context: Pick<Context, "caller" | "home">,
  remote: Remote,
  address: string,
): Promise<Access> {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new TangleError("FORBIDDEN", "This server clones only http and https addresses", {
      nextStep: "Use the repository's https address, or upload your own clone with --from.",
    });
  }
  const addresses = (await reachableAddresses(context, remote, url)).map(bracketed);
  const settings = Object.entries({
    "http.followRedirects": "false",
    "http.proxy": proxyFor(url, context.caller)?.href ?? "",
    ...(addresses.length > 0 &&
      !url.hostname.startsWith("[") && {
        "http.curloptResolve": `${url.hostname}:${portOf(url)}:${addresses.join(",")}`,
      }),
  });
  const { PATH, SSL_CERT_FILE, GIT_SSL_CAINFO } = context.caller;
  return {
    url: url.href,
    // With no HOME at all, curl would look up the operator's and read its .netrc.
    caller: { PATH, SSL_CERT_FILE, GIT_SSL_CAINFO, HOME: context.home },
    env: {
      GIT_ALLOW_PROTOCOL: "https:http",
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_CONFIG_COUNT: String(settings.length),
      ...Object.fromEntries(settings.map(([key], at) => [`GIT_CONFIG_KEY_${at}`, key])),
      ...Object.fromEntries(settings.map(([, value], at) => [`GIT_CONFIG_VALUE_${at}`, value])),
    },
  };
}

/** A Hub server is reached from the engine, outside any sandbox, so a server's users get only public URLs. */
export async function admitHubServer(context: Caller, remote: Remote, server: HubServer): Promise<void> {
  if (server.transport === "stdio") {
    throw new TangleError("FORBIDDEN", "This server runs no Hub commands", {
      cause: "the command would run on its machine, outside any sandbox",
      nextStep: "Connect an MCP server by its URL, or put the command in a profile, where it runs in the sandbox.",
    });
  }
  await reachableAddresses(context, remote, new URL(server.url));
}

/** Checks the name for each request, and connects to the very address that it checked. */
export async function fetchChecked(
  context: Caller,
  remote: Remote,
  url: URL,
  init: BunFetchRequestInit,
): Promise<Response> {
  const addresses = await reachableAddresses(context, remote, url);
  // More machines have a route for IPv4.
  const address = addresses.find((one) => isIP(one) === 4) ?? addresses[0];
  if (!address || isIP(bareHost(url))) return fetch(url, init);
  const headers = new Headers(init.headers);
  headers.set("host", url.host);
  const pinned = Object.assign(new URL(url), { hostname: bracketed(address) });
  return fetch(pinned, { ...init, headers, tls: { serverName: bareHost(url) } });
}
