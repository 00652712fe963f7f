// Stands in for every vendor of subscriptions. Agents reach it under the real names, through the user's proxy.
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { createWorld, REAL_KEY } from "../support/world.ts";

const NAMES = [
  "*.githubcopilot.com",
  "api.anthropic.com",
  "platform.claude.com",
  "chatgpt.com",
  "*.openai.com",
  "*.kimi.com",
  "*.kimi.ai",
];
const LIFETIME_S = 36_000;

const encode = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");

export interface Tokens {
  access: string;
  refresh: string;
  id: string;
  expires: number;
}

function newTokens(lifetimeS: number, prefix: string): Tokens {
  const exp = Math.floor(Date.now() / 1000) + lifetimeS;
  const account = { chatgpt_account_id: "dummy-account", chatgpt_plan_type: "plus" };
  const claims = { exp, jti: crypto.randomUUID(), email: "user@example.com", "https://api.openai.com/auth": account };
  const id = `${encode({ alg: "none" })}.${encode(claims)}.dummy`;
  return { access: prefix + id, refresh: `dummy-refresh-${crypto.randomUUID()}`, id, expires: exp * 1000 };
}

const CERTIFICATES = `
  new() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
    -subj /CN=$name -keyout $name.key -out $name.pem "$@"; }
  new ca
  new vendor -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
    -addext subjectAltName=${NAMES.map((name) => `DNS:${name}`).join(",")}`;

/** A user with no API key. */
export async function createSubscriber(tokenPrefix = "") {
  const world = createWorld({ env: { ANTHROPIC_API_KEY: undefined, OPENAI_API_KEY: undefined } });
  const certificates = world.write("../certificates", {});
  await world.sh(`set -f; ${CERTIFICATES}`, certificates);
  const live = { access: new Set<string>(), refresh: new Set<string>() };
  const vendor = {
    renewals: 0,
    /** Refresh tokens that were offered and refused. */
    refused: 0,
    latest: undefined as unknown as Tokens,
    issue(lifetimeS = LIFETIME_S) {
      vendor.latest = newTokens(lifetimeS, tokenPrefix);
      if (lifetimeS > 0) live.access.add(vendor.latest.access);
      live.refresh.add(vendor.latest.refresh);
      return vendor.latest;
    },
    expire: () => live.access.clear(),
    revoke() {
      live.access.clear();
      live.refresh.clear();
    },
  };

  async function renew(request: Request) {
    const offered = (await request.text()).match(/dummy-refresh-[\w-]+/)?.[0] ?? "";
    if (!live.refresh.delete(offered)) {
      vendor.refused++;
      return Response.json({ error: "invalid_grant" }, { status: 400 });
    }
    vendor.renewals++;
    const { access, refresh, id } = vendor.issue();
    const rest = { expires_in: LIFETIME_S, token_type: "Bearer", scope: "user:inference user:profile" };
    return Response.json({ access_token: access, refresh_token: refresh, id_token: id, ...rest });
  }

  async function handle(request: Request) {
    const { pathname } = new URL(request.url);
    if (pathname.endsWith("/token")) return renew(request);
    if (request.method !== "POST") return Response.json({}, { status: 404 });
    const hasAccount = !pathname.includes("/codex/") || request.headers.get("chatgpt-account-id") === "dummy-account";
    const accepted = hasAccount && live.access.has(request.headers.get("authorization")?.replace("Bearer ", "") ?? "");
    const body = await request.bytes();
    const headers = { "x-api-key": accepted ? REAL_KEY : "refused" };
    // A call that the model leaves hanging ends with the test.
    return fetch(world.model.url + pathname, { method: "POST", headers, body }).catch(
      () => new Response(null, { status: 502 }),
    );
  }

  const tls = { cert: Bun.file(join(certificates, "vendor.pem")), key: Bun.file(join(certificates, "vendor.key")) };
  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, tls, fetch: handle });
  const proxy = createServer((client) => {
    client.on("error", () => {});
    client.once("data", () => {
      const upstream = connect(server.port as number, "127.0.0.1").on("error", () => client.destroy());
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client.pipe(upstream).pipe(client);
    });
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const ca = join(certificates, "ca.pem");
  Object.assign(world.env, {
    HTTPS_PROXY: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
    NODE_EXTRA_CA_CERTS: ca,
    SSL_CERT_FILE: ca,
    ANTHROPIC_BASE_URL: undefined,
    OPENAI_BASE_URL: undefined,
  });

  return {
    ...world,
    vendor,
    async [Symbol.asyncDispose]() {
      await world[Symbol.asyncDispose]();
      proxy.close();
      await server.stop(true);
    },
  };
}

export const FILE_KEY = "dummy-api-key-in-the-file";

const entry = ({ access, refresh, expires }: Tokens) => ({
  type: "oauth",
  access,
  refresh,
  expires,
  accountId: "dummy-account",
});

/** Where each agent keeps a login, and what it writes there. */
export const LOGIN_FILES: Record<string, [string, (tokens: Tokens) => object]> = {
  "claude-code": [
    ".claude/.credentials.json",
    ({ access, refresh, expires }) => ({
      claudeAiOauth: {
        accessToken: access,
        refreshToken: refresh,
        expiresAt: expires,
        scopes: ["user:inference", "user:profile"],
        subscriptionType: "max",
      },
      mcpOAuth: { wiki: { accessToken: FILE_KEY } },
    }),
  ],
  codex: [
    ".codex/auth.json",
    ({ access, refresh, id }) => ({
      OPENAI_API_KEY: FILE_KEY,
      tokens: { id_token: id, access_token: access, refresh_token: refresh, account_id: "dummy-account" },
      last_refresh: new Date().toISOString(),
    }),
  ],
  opencode: [
    ".local/share/opencode/auth.json",
    (tokens) => ({ openai: entry(tokens), groq: { type: "api", key: FILE_KEY } }),
  ],
  pi: [
    ".pi/agent/auth.json",
    (tokens) => ({ "openai-codex": entry(tokens), groq: { type: "api_key", key: FILE_KEY } }),
  ],
  "kimi-code": [
    ".kimi-code/credentials/kimi-code.json",
    ({ access, refresh, expires }) => ({
      access_token: access,
      refresh_token: refresh,
      expires_at: expires / 1000,
      expires_in: LIFETIME_S,
      scope: "",
      token_type: "Bearer",
    }),
  ],
};

/** Returns the file's path. */
export function saveLogin(
  world: { write(path: string, files: Record<string, string>): string },
  harness: string,
  tokens: Tokens,
) {
  const [path, document] = LOGIN_FILES[harness];
  return join(world.write(".", { [path]: JSON.stringify(document(tokens)) }), path);
}
