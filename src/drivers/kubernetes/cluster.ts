// A client for the Kubernetes API, within one namespace.

import { messageOf, TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { proxyFor } from "../../base/user-proxy.ts";
import { refusal } from "../image.ts";
import { type Address, type Credentials, credentialsFor, pemOf, readAccess } from "./kubeconfig.ts";

const REQUEST_TIMEOUT_MS = 20_000;
const MAX_ATTEMPTS = 4;
const FIRST_RETRY_MS = 250;

const ADVICE_BY_STATUS: Record<number, string> = {
  401: "Log in to the cluster again.",
  403: "Ask its administrator for the role in docs/kubernetes-rbac.yaml, or choose another namespace.",
};

interface Connection {
  server: string;
  credentials: Credentials;
  options: { headers: Record<string, string>; tls: Bun.TLSOptions; proxy?: string };
}

export class Cluster {
  constructor(
    readonly address: Address,
    private readonly caller: CallerEnv,
  ) {}

  /** The path of a collection in the namespace, or of something in it. */
  path(rest: string, group = "api/v1"): string {
    return `/${group}/namespaces/${encodeURIComponent(this.address.namespace)}/${rest}`;
  }

  /** Tries again when the API is busy or away, so a creation may come back as a conflict with itself. */
  async json<Reply>(method: string, path: string, json?: object): Promise<Reply> {
    let refused: Credentials | undefined;
    for (let attempt = 1; ; attempt++) {
      const { server, credentials, options } = await this.connection(refused);
      const headers = { ...options.headers, "content-type": "application/json" };
      const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
      const answer = await fetch(server + path, { ...options, method, headers, body: JSON.stringify(json), signal })
        .then(async (response) => ({ status: response.status, body: await response.text() }))
        .catch((thrown) => ({ status: 0, body: messageOf(thrown) }));
      const { status, body } = answer;
      if (status >= 200 && status < 300) return JSON.parse(body);
      const isTemporary = status === 0 || status === 429 || status >= 500 || (status === 401 && !refused);
      if (!isTemporary || signal.aborted || attempt === MAX_ATTEMPTS) {
        if (status) throw refusal("Kubernetes", status, body, ADVICE_BY_STATUS[status]);
        throw new TangleError("RUNTIME_UNAVAILABLE", `Kubernetes cannot be reached at ${server}`, {
          cause: body,
          nextStep: "Check your network and the kubeconfig.",
        });
      }
      if (status === 401) refused = credentials;
      else await Bun.sleep(FIRST_RETRY_MS * 2 ** (attempt - 1));
    }
  }

  /** The caller waits for it to open. */
  async socket(path: string, protocols: string[]): Promise<WebSocket> {
    const { server, options } = await this.connection();
    const url = server.replace(/^http/, "ws") + path;
    return Reflect.construct(WebSocket, [url, { ...options, protocols } satisfies Bun.WebSocketOptions]);
  }

  private async connection(refused?: Credentials): Promise<Connection> {
    const access = await readAccess(this.address, this.caller);
    const { cluster } = access;
    const credentials = await credentialsFor(access, this.caller, refused);
    const { token, cert, key } = credentials;
    const tls = {
      cert,
      key,
      ca: await pemOf(cluster, "certificate-authority"),
      serverName: cluster["tls-server-name"] || undefined,
      rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
    };
    const proxy = cluster["proxy-url"] || proxyFor(new URL(cluster.server), this.caller)?.href;
    const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
    return { server: cluster.server.replace(/\/+$/, ""), credentials, options: { headers, tls, proxy } };
  }
}
