import { TangleError } from "../base/errors.ts";

/** One spelling for each host, without the `/v1` that people paste along. `name` is the flag or variable that gave it. */
export function parseBaseUrl(name: string, value: string): string {
  const url = URL.parse(value);
  if (url && /^https?:$/.test(url.protocol)) return url.origin + url.pathname.replace(/(\/v1(\/hub)?)?\/*$/, "");
  throw new TangleError("USAGE", `Invalid value for ${name}`, { cause: "it must be an http or https URL" });
}

/** The first of these flags and variables that is set. */
export function firstBaseUrl(candidates: Record<string, string | undefined>): string | undefined {
  const [name, value] = Object.entries(candidates).find(([, value]) => value) ?? [];
  return name && value && parseBaseUrl(name, value);
}

/** Whether others on the network can read what is sent there. */
export function isInTheClear(baseUrl: string): boolean {
  const { protocol, hostname } = new URL(baseUrl);
  return protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}
