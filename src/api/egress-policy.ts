// Tangle's way to limit a sandbox's network. Ours is `network`.
import * as v from "valibot";

const MAX_ENTRIES = 100;

/** `*.x` covers x and its subdomains, and `**.x` only the subdomains. */
const Domain = v.pipe(
  v.string(),
  v.regex(/^(\*\*?\.)?[\w-]+(\.[\w-]+)*$/, "must be a host such as example.com, *.example.com or **.example.com"),
);
const Range = v.pipe(
  v.string(),
  v.check((text) => {
    const [, address = "", bits] = text.match(/^(.+)\/(\d+)$/) ?? [];
    return v.IPV4_REGEX.test(address) ? Number(bits) <= 32 : v.IPV6_REGEX.test(address) && Number(bits) <= 128;
  }, "must be a range of addresses such as 10.0.0.0/8"),
);
const PrivateDomain = v.object({ domain: Domain, allowPrivateIps: v.pipe(v.array(Range), v.maxLength(MAX_ENTRIES)) });
const Entry = v.union([Domain, PrivateDomain], "must be a host, or {domain, allowPrivateIps} with a list of ranges");

export const EgressPolicy = v.pipe(
  v.object({
    mode: v.picklist(["open", "strict", "blocked"]),
    allowDomains: v.optional(v.pipe(v.array(Entry), v.maxLength(MAX_ENTRIES))),
    /** Unless it is false, a strict policy also allows the package registries. */
    includeImplicitDomains: v.optional(v.boolean()),
  }),
  v.check(
    ({ mode, allowDomains = [] }) => mode === "strict" || allowDomains.length === 0,
    "allowDomains needs the mode strict",
  ),
  v.check(
    ({ mode, includeImplicitDomains }) => mode !== "blocked" || !includeImplicitDomains,
    "includeImplicitDomains cannot be true with the mode blocked",
  ),
);
export type EgressPolicy = v.InferOutput<typeof EgressPolicy>;

/** Each domain as `--allow-host` would take it, with the private ranges that it may lead to. */
export function hostsOf({ allowDomains = [] }: EgressPolicy): { host: string; privateRanges: string[] }[] {
  return allowDomains.flatMap((entry) => {
    const { domain, allowPrivateIps } = typeof entry === "string" ? { domain: entry, allowPrivateIps: [] } : entry;
    const hosts = domain.startsWith("*.") ? [domain.slice("*.".length), domain] : [domain.replace("**.", "*.")];
    return hosts.map((host) => ({ host, privateRanges: allowPrivateIps }));
  });
}
