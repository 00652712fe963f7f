import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import ipaddr from "ipaddr.js";
import { hostsOf } from "../../api/egress-policy.ts";
import { TangleError } from "../../base/errors.ts";
import { bareHost, portOf } from "../../base/user-proxy.ts";
import type { EgressRule } from "../../drivers/driver.ts";
import { PACKAGE_REGISTRIES } from "./registries.ts";

/** Set aside for examples and routed nowhere, so there is nothing in them to protect. */
const DOCUMENTATION = ["192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24"].map((range) => ipaddr.parseCIDR(range));
/** What Clash, sing-box, Surge and their like answer for every name, to take the connection over. */
const MADE_UP = ["198.18.0.0/15", "fc00::/18", "fdfe:dcba:9876::/64"].map((range) => ipaddr.parseCIDR(range));
const INTERNAL_NAME = /^[^.]*$|\.(localhost|local|internal|lan|corp|home\.arpa)$/;

interface HostPattern {
  host: string;
  subdomains: boolean;
  port?: number;
}

export function parseAllowHost(text: string): HostPattern {
  const [, wildcard, name, port] = text.match(/^(\*\.)?([^\s/:@*?#\\[\]]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?$/) ?? [];
  const url = name && Number(port ?? 1) > 0 ? URL.parse(`http://${name}:${port ?? 1}`) : null;
  // A URL's host may hold punctuation that no real one does, such as the comma of a list.
  if (url && /^[\w.:-]+$/.test(bareHost(url)))
    return { host: bareHost(url), subdomains: Boolean(wildcard), port: port ? Number(port) : undefined };
  throw new TangleError("USAGE", `--allow-host cannot take "${text}"`, {
    nextStep: "Write one host with no scheme or path, such as example.com, example.com:8443 or *.example.com.",
  });
}

export function isPublicAddress(text: string): boolean {
  const address = ipaddr.process(text);
  if (isInAny(DOCUMENTATION, text)) return true;
  // In IPv6 only 2000::/3 is handed out; the rest includes old ways to write an IPv4 address.
  if (address.kind() === "ipv6" && !address.match(ipaddr.parseCIDR("2000::/3"))) return false;
  return address.range() === "unicast";
}

function isThisMachine(text: string): boolean {
  const address = ipaddr.process(text).toString();
  return Object.values(networkInterfaces()).some((all) => all?.some((own) => own.address === address));
}

const isInternal = (address: string): boolean => !isPublicAddress(address) || isThisMachine(address);

function isInAny(ranges: ReturnType<typeof ipaddr.parseCIDR>[], text: string): boolean {
  const address = ipaddr.process(text);
  return ranges.some((range) => range[0].kind() === address.kind() && address.match(range));
}

const isMadeUp = (address: string): boolean => isInAny(MADE_UP, address) && !isThisMachine(address);

const patternsOf = (host: string, hosts: string[]): HostPattern[] =>
  hosts.map(parseAllowHost).filter((one) => (one.subdomains ? host.endsWith(`.${one.host}`) : host === one.host));

const patternsFor = (url: URL, hosts: string[]): HostPattern[] =>
  patternsOf(bareHost(url), hosts).filter(({ port }) => port === undefined || port === portOf(url));

export const namedPorts = (host: string, { allowHosts, registries = [] }: EgressRule): number[] =>
  patternsOf(host, [...allowHosts, ...registries]).flatMap(({ port }) => port ?? []);

const isExact = ({ subdomains }: HostPattern): boolean => !subdomains;

/** A policy lets a domain lead only to the private ranges that it lists. `--allow-host` lets any exact name be private. */
function mayBePrivate(url: URL, addresses: string[], { allowHosts, policy, registries = [] }: EgressRule): boolean {
  if (patternsFor(url, policy ? registries : [...allowHosts, ...registries]).some(isExact)) return true;
  const entries = policy ? hostsOf(policy).filter(({ host }) => patternsFor(url, [host]).length > 0) : [];
  const ranges = entries.flatMap(({ privateRanges }) => privateRanges.map((range) => ipaddr.parseCIDR(range)));
  return ranges.length > 0 && addresses.filter(isInternal).every((address) => isInAny(ranges, address));
}

/** Why the rule's limit keeps this host out, if it does. */
export function outsideLimit(
  url: URL,
  { mode, allowHosts, alsoPublic, policy, registries }: EgressRule,
): string | undefined {
  if (alsoPublic || (mode === "public" && allowHosts.length === 0)) return undefined;
  const listed = registries ? [...allowHosts, ...registries, ...PACKAGE_REGISTRIES] : allowHosts;
  if (patternsFor(url, listed).length > 0) return undefined;
  const host = `${bareHost(url)}:${portOf(url)}`;
  if (policy) return `this sandbox's egressPolicy does not allow ${host}`;
  return mode === "none"
    ? "this sandbox was made with --network none"
    : `${host} is not in this sandbox's --allow-host list`;
}

/** The reason for refusing, or the checked addresses. Connect to those, since a second look-up could differ. */
export type Verdict = { denied: string } | { addresses: string[] };

export async function judge(url: URL, rule: EgressRule, viaProxy: boolean): Promise<Verdict> {
  // Check the limit before the DNS look-up, because the name itself could carry data out.
  const denied = outsideLimit(url, rule);
  if (denied) return { denied };
  const host = bareHost(url);
  const found = isIP(host) ? [{ address: host }] : await lookup(host, { all: true }).catch(() => []);
  const addresses = found.map(({ address }) => address);
  // Behind a proxy, public names often resolve only there.
  const unresolvedInternal = viaProxy && addresses.length === 0 && INTERNAL_NAME.test(host);
  if (!unresolvedInternal && !addresses.some(isInternal)) return { addresses };
  const isPublicName = !isIP(host) && !INTERNAL_NAME.test(host);
  if (isPublicName && !rule.privateHosts && addresses.every(isMadeUp)) return { addresses };
  if (rule.privateHosts && !patternsFor(url, [...rule.privateHosts, ...(rule.registries ?? [])]).some(isExact)) {
    return { denied: `${host} is not a public address, and this server does not allow it` };
  }
  if (mayBePrivate(url, addresses, rule)) return { addresses };
  const remedy = rule.policy ? "give its range in allowPrivateIps" : "name it with --allow-host";
  return { denied: `${host} is not a public address; ${remedy} to reach it` };
}
