import { TangleError } from "../../base/errors.ts";
import { portOf, proxyFor } from "../../base/user-proxy.ts";
import type { CloneRequest } from "../../workspace/snapshot/clone.ts";
import type { Context, Remote } from "../engine.ts";
import { bracketed, reachableAddresses } from "./guards.ts";

/** How to clone for a server's user: from one checked address, with none of the operator's config, logins or keys. */
export async function anonymousAccess(
  context: Context,
  remote: Remote,
  address: string,
): Promise<Pick<CloneRequest, "url" | "caller" | "env">> {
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
      ...Object.fromEntries(
        settings.flatMap(([key, value], at) => [
          [`GIT_CONFIG_KEY_${at}`, key],
          [`GIT_CONFIG_VALUE_${at}`, value],
        ]),
      ),
    },
  };
}
