import type { CallerEnv } from "./local-engine.ts";

/** A URL's host without the brackets of an IPv6 address or a closing dot. */
export const bareHost = (url: URL): string => url.hostname.replace(/^\[|\]$|\.$/g, "");
export const portOf = (url: URL): number => Number(url.port || (url.protocol === "https:" ? 443 : 80));

function bypasses(url: URL, noProxy: string): boolean {
  const host = bareHost(url);
  return noProxy
    .toLowerCase()
    .split(/[\s,]+/)
    .map((entry) => entry.replace(/^\*?\./, ""))
    .some((entry) => entry === "*" || [host, `${host}:${portOf(url)}`].some((one) => `.${one}`.endsWith(`.${entry}`)));
}

/** The user's own proxy for this address, by the usual variables. */
export function proxyFor(url: URL, caller: CallerEnv): URL | undefined {
  const variable = (name: string): string | undefined => caller[name] || caller[name.toUpperCase()];
  const proxy = variable(`${url.protocol.slice(0, -1)}_proxy`) || variable("all_proxy");
  if (!proxy || bypasses(url, `localhost,127.0.0.1,::1,${variable("no_proxy") ?? ""}`)) return undefined;
  return URL.parse(proxy.includes("://") ? proxy : `http://${proxy}`) ?? undefined;
}

export const basicAuth = (login: string): string => `Basic ${Buffer.from(login).toString("base64")}`;
