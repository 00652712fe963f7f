import { expect, test } from "bun:test";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { isPublicAddress, parseAllowHost } from "../../src/engine/gateway/network-policy.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, REAL_KEY, type World } from "../support/world.ts";

const NO_KEYS = { ANTHROPIC_API_KEY: undefined, OPENAI_API_KEY: undefined };

const prompt = async (world: World, ...flags: string[]) =>
  world.tangle(["agent", "prompt", "Hi", "--from", await world.repo(), "--json", ...flags]);

test("with no harness named, it uses one that has a key, and says which", async () => {
  await using world = createWorld({ env: { ANTHROPIC_API_KEY: undefined } });
  const { json, stderr } = await prompt(world);
  expect([json.success, json.harness, stderr]).toEqual([true, "codex", expect.stringContaining("codex")]);
});

test("no key exits 77, no agent 69 and a model it cannot speak to 78, before anything is copied", async () => {
  await using world = createWorld();
  const mismatch = await prompt(world, "--harness", "codex", "--model", "anthropic/claude-sonnet-4-6");
  expect([mismatch.exitCode, mismatch.json.error.code]).toEqual([78, "HARNESS_MODEL_UNSUPPORTED"]);
  Object.assign(world.env, NO_KEYS);
  const keyless = await prompt(world);
  expect([keyless.exitCode, keyless.json.error.fix.command]).toEqual([77, "export ANTHROPIC_API_KEY=<key>"]);
  world.env.PATH = "/usr/bin:/bin";
  const missing = await prompt(world, "--harness", "kimi-code");
  expect([missing.exitCode, missing.json.error.fix.command]).toEqual([69, expect.stringContaining("npm install -g")]);
  expect((await world.ok(["sandbox", "list", "--json"])).json).toEqual([]);
});

test("an agent installed after its sandbox started is found", async () => {
  await using world = createWorld();
  const { PATH } = world.env;
  world.env.PATH = "/usr/bin:/bin";
  const box = await world.create();
  expect((await world.ok(["agent", "prompt", box, "Hi", "--harness", "codex"], { env: { PATH } })).stdout).toBe(
    "Done.\n",
  );
});

test.each(["chat", "responses", "messages"])("a provider from the config is metered on the %s API", async (api) => {
  await using world = createWorld({ env: { ...NO_KEYS, ROUTER_KEY: REAL_KEY } });
  const providers = { router: { baseUrl: `${world.model.url}/api/v1`, apis: [api], apiKeyEnv: "ROUTER_KEY" } };
  const prices = { "router/acme/priced": { input: 10, output: 100, cacheRead: 1 } };
  world.write(".tangle", { "config.json": JSON.stringify({ providers, prices }) });
  const { json } = await prompt(world, "--harness", "pi", "--model", "router/acme/priced");
  expect(json.usage).toEqual(world.model.served);
  expect(json.costUsd).toBeCloseTo((110 * 10 + 23 * 100 + 47) / 1e6, 9);
  expect(world.model.requests[0]).toMatchObject({
    api,
    path: expect.stringMatching(/^\/api\/v1\/\w{4}/),
    body: { model: "acme/priced" },
  });
  expect((await prompt(world, "--harness", "pi", "--model", "router/unpriced")).json.costUsd).toBeNull();
});

test("a placeholder opens only model routes, and only during its own turn", async () => {
  await using world = createWorld();
  const call = (path: string) => `curl -s -o /dev/null -w '%{http_code} ' -d '{}' -H "x-api-key: $KEY" "$URL${path}"`;
  const remember = 'echo "KEY=$ANTHROPIC_API_KEY URL=$ANTHROPIC_BASE_URL" > ~/turn; . ~/turn';
  world.model.setScript(shellThenSay([`${remember}; ${call("/v1/files")}`], (turn) => turn.toolResults[0]));
  const { json } = await prompt(world);
  expect(json.response.trim()).toBe("404");
  expect(await world.exec(json.sandboxId, `. ~/turn; ${call("/v1/messages")}`)).toBe("401 ");
});

test("a key that the provider quotes back is shown to nobody", async () => {
  await using world = createWorld();
  world.model.setScript(() => ({ status: 400, body: { error: { message: `Bad request for ${REAL_KEY}` } } }));
  const { stdout, json } = await prompt(world);
  expect(stdout).toContain("Bad request for [key]");
  expect(await world.exec(json.sandboxId, `grep -rl ${REAL_KEY} ~; true`)).toBe("");
});

test("an answer that the provider keeps breaking off is not a success", async () => {
  await using world = createWorld();
  let calls = 0;
  world.model.setScript(() => (calls++ === 0 ? { cut: true, text: "Half an ans" } : { status: 400 }));
  expect((await prompt(world, "--harness", "kimi-code")).json).toMatchObject({ success: false, costUsd: null });
});

test("the user's own proxy carries the sandbox's traffic, under the same rules", async () => {
  const seen: string[] = [];
  const proxy = createServer((request, response) => {
    seen.push(`${request.method} ${request.url} ${request.headers["proxy-authorization"]}`);
    response.end("by proxy\n");
  }).on("connect", (request, socket) => {
    seen.push(`CONNECT ${request.url}`);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect(origin.port as number, "127.0.0.1")).pipe(socket);
  });
  const origin = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("by tunnel\n") });
  await new Promise<void>((resolve) => proxy.listen(0, "127.0.0.1", resolve));
  const address = `http://me:secret@127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  await using world = createWorld({ env: { HTTP_PROXY: address, HTTPS_PROXY: address } });
  const script =
    "curl -s http://203.0.113.10/a; curl -sp http://203.0.113.10:81; curl -s http://10.99.0.10; env | grep -c secret";
  const { stdout } = await world.tangle(["exec", await world.create(), "--", script]);
  proxy.close();
  await origin.stop(true);
  expect(stdout).toMatch(/^by proxy\nby tunnel\n.*not a public address.*\n0\n$/);
  expect(seen).toEqual([`GET http://203.0.113.10/a Basic ${btoa("me:secret")}`, "CONNECT 203.0.113.10:81"]);
});

test("doctor says what works, and the fix for what does not", async () => {
  await using world = createWorld({ env: { OPENAI_API_KEY: undefined } });
  const { json } = await world.ok(["doctor", "--json"]);
  const check = (name: string) => json.checks.find((one: { name: string }) => one.name === name);
  expect(check("local").ok).toBe(true);
  expect(check("claude-code")).toMatchObject({ ok: true, detail: expect.stringMatching(/^\d+\.\d+\.\d+/) });
  expect(check("codex")).toMatchObject({ ok: false, fix: "export OPENAI_API_KEY=<key>" });
  expect(JSON.stringify(json)).not.toContain(REAL_KEY);
  expect((await world.tangle(["doctor"], { env: NO_KEYS })).exitCode).toBe(69);
});

// Only classified, never contacted.
test("addresses are sorted into public and not", () => {
  const internal = "0.0.0.0 127.8.8.8 10.1.1.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255";
  const internalV6 = ":: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 ::a00:1 64:ff9b::a00:1 2002:a00:1::";
  expect(`${internal} ${internalV6}`.split(" ").filter(isPublicAddress)).toEqual([]);
  expect(["172.32.0.1", "203.0.113.9", "2600::1", "::ffff:172.32.0.1"].map(isPublicAddress)).not.toContain(false);
});

test("--allow-host takes a host, a port and a wildcard, and nothing else", () => {
  expect(parseAllowHost("*.Example.com:80")).toEqual({ host: "example.com", subdomains: true, port: 80 });
  expect(parseAllowHost("[fd00::1]")).toEqual({ host: "fd00::1", subdomains: false, port: undefined });
  for (const bad of ["https://example.com", "example.com/a", "a b", "*", "a:0", "a:70000", "me@a"]) {
    expect(() => parseAllowHost(bad)).toThrow("--allow-host");
  }
});

test("claude-code's default model is priced turn by turn, and a model with no price is named", async () => {
  await using world = createWorld();
  const first = (await prompt(world)).json;
  const second = (await world.ok(["agent", "prompt", first.sandboxId, "More", "--session", first.sessionId, "--json"]))
    .json;
  expect(first.costUsd).toBeGreaterThan(0);
  expect(second.costUsd).toBeCloseTo(first.costUsd, 9);
  const unlisted = (await prompt(world, "--harness", "claude-code", "--model", "mystery-1")).json;
  expect([unlisted.costUsd, unlisted.warnings]).toEqual([null, [expect.stringContaining("mystery-1 has no price")]]);
});

test("a request that arrives and gets no answer has an unknown cost", async () => {
  using provider = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data: (socket) => socket.terminate() } });
  await using world = createWorld({ env: { ANTHROPIC_BASE_URL: `http://127.0.0.1:${provider.port}` } });
  expect((await prompt(world)).json).toMatchObject({ errorCode: "PROVIDER_UNAVAILABLE", costUsd: null });
});

test("a web page in place of an answer is quoted", async () => {
  await using world = createWorld();
  world.model.setScript(() => ({ status: 200, body: "<html>Please log in to the Wi-Fi</html>" }));
  expect((await prompt(world)).json.error).toContain("log in to the Wi-Fi");
});
