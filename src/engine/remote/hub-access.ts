// A Hub server is reached from the engine, outside any sandbox, so a server's users get only public URLs.
import { isIP } from "node:net";
import type { HubServer } from "../../api/hub.ts";
import { TangleError } from "../../base/errors.ts";
import { bareHost } from "../../base/user-proxy.ts";
import type { Context, Remote } from "../engine.ts";
import { bracketed, reachableAddresses } from "./guards.ts";

type Caller = Pick<Context, "caller">;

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
