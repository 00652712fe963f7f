// Who may use a preview, and taking its token out of what the app is sent.
import type { IncomingMessage } from "node:http";
import { isSameToken } from "../link-token.ts";
import type { PreviewRecord } from "../store/reach.ts";

/** The name of the query parameter, and of the cookie. */
const TOKEN = "tangle_preview";

/** Cookies ignore ports, so each preview has a host name of its own. Browsers send `*.localhost` to loopback. */
const hostOf = ({ id, listenPort }: PreviewRecord): string => `${id.replace("_", "-")}.localhost:${listenPort}`;

export const originOf = (preview: PreviewRecord): string => `http://${hostOf(preview)}`;
export const urlOf = (preview: PreviewRecord): string => `${originOf(preview)}/?${TOKEN}=${preview.token}`;

export interface OwnAnswer {
  status: number;
  text: string;
  headers?: Record<string, string>;
}

/** What the app is to get in place of the request's own. */
export interface Admitted {
  path: string;
  cookie: string;
}

const isOurs = (pair: string): boolean => pair.startsWith(`${TOKEN}=`);

export function admit({ url = "", headers }: IncomingMessage, preview: PreviewRecord): Admitted | OwnAnswer {
  // Against DNS rebinding.
  if (headers.host !== hostOf(preview) || !url.startsWith("/"))
    return { status: 403, text: "This port answers only at its preview's own address." };
  const secret = `${TOKEN}=${preview.token}`;
  const hasToken = (pairs: string[]): boolean => pairs.some((pair) => isSameToken(pair, secret));
  const without = (pairs: string[], separator: string): string => pairs.filter((one) => !isOurs(one)).join(separator);
  // Not parsed, so that the app gets the rest byte for byte.
  const [pathname = "", search] = url.split(/\?(.*)/s);
  const [query, cookies] = [search?.split("&") ?? [], headers.cookie?.split(/;\s*/) ?? []];
  const path = query.some(isOurs) ? `${pathname}?${without(query, "&")}`.replace(/\?$/, "") : url;
  const admitted = { path, cookie: without(cookies, "; ") };

  if (hasToken(query)) {
    if (!headers.accept?.includes("text/html")) return admitted;
    // A page could read the token from its own address.
    const moved = { location: originOf(preview) + path, "set-cookie": `${secret}; Path=/; HttpOnly; SameSite=Lax` };
    return { status: 307, text: "Signed in.", headers: moved };
  }
  if (!hasToken(cookies)) return { status: 401, text: "Open the whole link, which `tangle preview list` prints." };
  const isOwnPage = (headers.origin ?? originOf(preview)) === originOf(preview);
  if (isOwnPage || headers["sec-fetch-site"] === "same-origin") return admitted;
  return { status: 403, text: "Another page cannot use this preview without its token." };
}
