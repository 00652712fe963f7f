// What a user with a good key cannot get from the server's machine.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { standIn } from "../batch/support.ts";
import { startRemoteServer } from "../support/mcp-servers.ts";
import { REAL_KEY } from "../support/world.ts";
import { type Client, type Server, startServer } from "./support.ts";

const OPERATORS = "operator-secret-71c4";

/** Serves the server world's `site` folder, which is enough for git, and notes each request. */
function startSite(hostname: string) {
  const seen: { method: string; headers: Headers }[] = [];
  const site = Bun.serve({
    hostname,
    port: 0,
    async fetch(request) {
      // A request has no headers once it has been answered.
      seen.push({ method: request.method, headers: new Headers(request.headers) });
      const { pathname, search } = new URL(request.url);
      if (pathname.startsWith("/moved")) return Response.redirect(`${inside.url}/repo.git/info/refs${search}`);
      if (pathname.startsWith("/locked"))
        return new Response("", { status: 401, headers: { "www-authenticate": 'Basic realm="git"' } });
      const file = Bun.file(join(server.world.home, "site", pathname));
      return (await file.exists()) ? new Response(file) : new Response("missing", { status: 404 });
    },
  });
  return { url: site.url.origin, host: site.url.host, port: site.port, seen, stop: () => site.stop(true) };
}

const outside = startSite("203.0.113.30");
const inside = startSite("10.99.0.30");
const allowed = startSite("127.0.0.1");
let server: Server;
let alice: Client;
let repo: string;

beforeAll(async () => {
  const env = { CLAUDE_CODE_OAUTH_TOKEN: OPERATORS, OPENAI_API_KEY: undefined };
  server = await startServer({ env, flags: ["--allow-host", `localhost:${allowed.port}`] });
  alice = await server.client();
  const { world } = server;
  repo = await world.repo({ "README.md": "served\n" });
  world.write(".", {
    "private/secret.txt": OPERATORS,
    ".netrc": `machine 203.0.113.30 login operator password ${OPERATORS}\n`,
    ".gitconfig": `[http]\n\textraHeader = X-Operator: ${OPERATORS}\n`,
    ".codex/auth.json": JSON.stringify({
      tokens: { access_token: OPERATORS, refresh_token: OPERATORS, id_token: "i" },
    }),
  });
  await world.sh("ln -s ~/private link; ln -s ~/private node_modules; git add -A; git commit -qm Links", repo);
  await world.sh(`git clone -q --bare ${repo} site/repo.git; git -C site/repo.git update-server-info`);
});
afterAll(() => Promise.all([server[Symbol.asyncDispose](), outside.stop(), inside.stop(), allowed.stop()]));

const call = async (route: string, body?: object, headers?: Record<string, string>) => {
  const response = await server.call(route, { key: alice.key, body, headers });
  return { status: response.status, text: await response.text() };
};

test("no sandbox or batch takes the server's folders, runtimes, images or private network", async () => {
  const wishes = [
    { source: { path: repo } },
    ...[repo, `file://${repo}`, `ssh://10.99.0.30/repo`, "git@10.99.0.30:repo", "git://10.99.0.30/repo"].map((url) => ({
      git: { url },
    })),
    ...[inside.url, allowed.url, `http://localhost:${inside.port}`].map((url) => ({ git: { url: `${url}/repo.git` } })),
    { runtime: "host" },
    { runtime: "docker" },
    { environment: `${inside.host}/image` },
    ...["10.99.0.30", "localhost:1", "[::1]"].map((host) => ({ network: { allowHosts: [host] } })),
  ];
  standIn(server.world, "answer done");
  const batch = { tasks: [{ id: "t", message: "m" }], backends: [{ id: "b", type: "claude-code" }] };
  for (const wish of wishes) {
    expect((await call("POST /v1/sandboxes", wish)).status, JSON.stringify(wish)).toBe(403);
    const { text } = await call("POST /v1/sandboxes/batch/run", { ...batch, ...wish, persistent: true, reuseKey: "k" });
    expect(text, JSON.stringify(wish)).toContain('"FORBIDDEN"');
  }
  expect([...inside.seen, ...allowed.seen]).toEqual([]);
});

test("a clone has none of the operator's git logins, and follows no redirect or link", async () => {
  const box = await alice.create("--git-url", `${outside.url}/repo.git`);
  expect(await alice.exec(box, "cat README.md; cat link/* node_modules/* 2>/dev/null; true")).toBe("served\n");
  const git = { url: `${outside.url}/repo.git` };
  const { text } = await call("POST /v1/sandboxes", { git, include: ["link/secret.txt"] });
  expect(JSON.parse(text).error.message).toContain("link/secret.txt");
  for (const path of ["locked", "moved"])
    expect((await call("POST /v1/sandboxes", { git: { url: `${outside.url}/${path}` } })).text).toContain(
      "SOURCE_INVALID",
    );
  expect(outside.seen.filter(({ headers }) => headers.has("authorization") || headers.has("x-operator"))).toEqual([]);
  expect(inside.seen).toEqual([]);
});

test("a private host that the operator allows can be cloned and named, on that port alone", async () => {
  const url = `http://localhost:${allowed.port}/repo.git`;
  const box = await alice.create("--git-url", url, "--allow-host", "localhost");
  const get = (address: string) => alice.exec(box, `curl -s --noproxy '' ${address}`);
  expect(await get(`${url}/HEAD`)).toContain("refs/heads/main");
  expect(await get(`http://localhost:${new URL(server.model.url).port}/`)).toContain("this server does not allow it");
});

test("an egressPolicy opens no private range that the operator did not", async () => {
  const policyFor = (domain: string) => ({
    mode: "strict",
    allowDomains: [{ domain, allowPrivateIps: ["10.0.0.0/8", "127.0.0.0/8", "::1/128"] }],
  });
  expect((await call("POST /v1/sandboxes", { egressPolicy: policyFor("10.99.0.30") })).status).toBe(403);
  const { id } = JSON.parse((await call("POST /v1/sandboxes", { egressPolicy: policyFor("localhost") })).text);
  const get = (port: unknown) => alice.exec(id, `curl -s --noproxy '' http://localhost:${port}/repo.git/HEAD`);
  expect(await get(allowed.port)).toContain("refs/heads/main");
  expect(await get(new URL(server.model.url).port)).toContain("this server does not allow it");
});

test("the Hub takes a public or allowed URL, and no command or private address", async () => {
  const marker = join(server.world.home, "ran");
  for (const how of [
    { transport: "stdio", command: ["touch", marker], cwd: "/" },
    { transport: "http", url: `${inside.url}/mcp` },
  ])
    expect((await call("POST /v1/hub/connections", { name: "bad", server: how })).status).toBe(403);
  await alice.tangle(["hub", "connect", "moved", "--url", `${outside.url}/moved`]);
  expect([existsSync(marker), inside.seen]).toEqual([false, []]);

  await alice.tangle(["hub", "connect", "named", "--url", `http://localhost:${allowed.port}/mcp`]);
  expect(allowed.seen.find(({ method }) => method === "POST")?.headers.get("host")).toBe(`localhost:${allowed.port}`);
  using tools = startRemoteServer();
  await alice.ok(["hub", "connect", "web", "--url", `${tools.url}/mcp`]);
});

test("the provider's key goes only where the operator's settings say", async () => {
  standIn(
    server.world,
    `curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -o /dev/null -d '{"model":"claude-sonnet-4-6","messages":[]}'; answer "$ANTHROPIC_API_KEY"`,
  );
  const box = await alice.create("--backend", "claude-code");
  const caller = { ANTHROPIC_BASE_URL: outside.url, ANTHROPIC_API_KEY: "theirs", TANGLE_RUNTIME: "host" };
  const headers = { "x-tangle-caller": btoa(JSON.stringify(caller)) };
  const turn = { parts: [{ type: "text", text: btoa("hi") }] };
  const route = `POST /v1/sandboxes/${box}/runtime/agents/run/stream`;
  outside.seen.length = 0;

  const { text } = await call(route, turn, headers);
  expect(text).toContain('"completed"');
  expect(text).not.toContain(REAL_KEY);
  expect(server.model.requests.at(-1)?.headers["x-api-key"]).toBe(REAL_KEY);
  expect((await call(route, { ...turn, backend: { model: { baseUrl: outside.url } } })).status).toBe(400);
  expect(outside.seen).toEqual([]);
  expect(JSON.parse((await call("POST /v1/sandboxes", {}, headers)).text).runtime).toBe("local");
});

test("the operator's subscription logins are neither used nor shown", async () => {
  const select = ["agent", "prompt", "hi", "--from", ".", "--harness", "codex", "--json"];
  const local = await server.world.tangle(["doctor", "--json"], { env: { PATH: "/usr/bin:/bin" } });
  expect(local.stdout).toContain(".codex/auth.json");
  expect(local.stdout).toContain("CLAUDE_CODE_OAUTH_TOKEN");

  const { error } = (await alice.tangle(select, { cwd: await alice.repo() })).json;
  expect(error).toMatchObject({
    code: "CREDENTIALS_MISSING",
    nextStep: expect.stringContaining("operator"),
    fix: null,
  });
  const { checks } = JSON.parse((await call("GET /v1/doctor")).text);
  expect(checks.filter(({ group }) => group === "logins")).toEqual([]);
  expect(checks.filter(({ group }) => group === "runtimes").map(({ name }) => name)).toEqual(["local"]);
  expect(JSON.stringify(checks)).not.toContain(server.world.home);
});

test("the local engine's routes are not there", async () => {
  for (const route of ["GET /v1/engine", "POST /v1/engine/stop"]) expect((await call(route)).status).toBe(404);
});

test("the server's config applies to each user, and an error does not show where their files are", async () => {
  const providers = { ours: { baseUrl: `${server.model.url}/v1`, defaultModel: "house-model" } };
  server.world.write(".tangle", { "config.json": JSON.stringify({ providers }) });
  const select = () =>
    call("POST /v1/backends/select", { backend: { type: "pi", model: { model: "ours/house-model" } } });
  expect(JSON.parse((await select()).text)).toMatchObject({ provider: "ours" });
  server.world.write(".tangle", { "config.json": "[]" });
  expect((await select()).text).toContain('"<server>/alice/config.json');
  server.world.write(".tangle", { "config.json": "{}" });
});
