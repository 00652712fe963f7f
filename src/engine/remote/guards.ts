// What a server's users may not ask of its machine.
import { hostsOf } from "../../api/egress-policy.ts";
import type { CreateSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { bareHost, proxyFor } from "../../base/user-proxy.ts";
import type { Context, Remote } from "../engine.ts";
import { judge, parseAllowHost } from "../gateway/network-policy.ts";
import { offersEnvironment } from "./offers.ts";

const forbidden = (what: string, nextStep: string): TangleError => new TangleError("FORBIDDEN", what, { nextStep });

/** A host as a URL writes it. */
export const bracketed = (host: string): string => (host.includes(":") ? `[${host}]` : host);

const privateAddress = (url: URL): TangleError =>
  forbidden(
    `This server does not connect to ${url.host}, which is not a public address`,
    `Its operator can allow that with \`tangle serve --allow-host ${url.host}\`.`,
  );

/** The checked addresses to connect to, so that a second look-up cannot lead elsewhere. None when a proxy connects. */
export async function reachableAddresses(
  { caller }: Pick<Context, "caller">,
  remote: Remote,
  url: URL,
): Promise<string[]> {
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
