import { afterAll, beforeAll, expect, test } from "bun:test";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Credentials } from "../../src/client/auth/credentials.ts";
import { isInTheClear } from "../../src/client/target.ts";
import { useFakes } from "../cli/fake-server.ts";
import { KEY, startHostedStandIn } from "../hosted/stand-in.ts";
import { converse, ENTER } from "../profiles/converse.ts";
import { createWorld } from "../support/world.ts";
import { type Server, startServer } from "./support.ts";

const fakes = useFakes();
let server: Server;
let key: string;
beforeAll(async () => {
  server = await startServer();
  ({ key } = await server.createKey("alice"));
});
afterAll(() => server[Symbol.asyncDispose]());

const statusOf = async (world, flags = [], env = {}) =>
  (await world.tangle(["auth", "status", "--json", ...flags], { env })).json;
const emptyList = () => Response.json({ sandboxes: [] });

test("a login is checked, kept privately, and chooses the host until it is switched or forgotten", async () => {
  await using world = createWorld();
  await using hosted = startHostedStandIn();
  const credentials = join(world.tangleHome, "credentials.json");
  const missing = await world.tangle(["sandbox", "list", "--base-url", server.url]);
  expect([missing.exitCode, missing.stderr]).toEqual([
    77,
    expect.stringContaining(`auth login --base-url ${server.url}`),
  ]);
  for (const stdin of ["wrong", ""])
    expect((await world.tangle(["auth", "login", "--base-url", server.url], { stdin })).exitCode).toBe(77);
  expect(existsSync(credentials)).toBe(false);

  await world.ok(["auth", "login", "--base-url", server.url], { stdin: `${key}\n` });
  expect(statSync(credentials).mode & 0o777).toBe(0o600);
  expect(readFileSync(join(world.tangleHome, "config.json"), "utf8")).not.toContain(key);
  expect(await statusOf(world)).toMatchObject({ target: "server", profile: "default", keySource: "file" });
  expect(await statusOf(world, ["--local"])).toMatchObject({ target: "local" });

  await world.ok(["auth", "login", "--profile", "work", "--base-url", hosted.url, "--api-key", KEY]);
  expect(await statusOf(world)).toMatchObject({ target: "hosted", profile: "work" });
  expect(await statusOf(world, [], { TANGLE_PROFILE: "default" })).toMatchObject({ baseUrl: server.url });
  expect(await statusOf(world, ["--base-url", `${server.url}/v1/`])).toMatchObject({ profile: "default" });
  expect((await statusOf(world, [], { SANDBOX_PROFILE: "typo" })).error.code).toBe("UNAUTHORIZED");
  expect((await world.ok(["auth", "profiles", "list"])).stdout).toMatch(/work +http\S+ +file +active/);

  await world.ok(["auth", "profiles", "use", "--local"]);
  expect(await statusOf(world)).toMatchObject({ target: "local" });
  await world.ok(["auth", "profiles", "use", "default"]);
  await world.ok(["auth", "logout"]);
  expect(await statusOf(world)).toMatchObject({ target: "local" });
  expect(JSON.parse(readFileSync(credentials, "utf8")).keys).toMatchObject([{ profile: "work" }]);
});

test("keys are taken in the documented order, and a stored one goes to its own host alone", async () => {
  await using world = createWorld();
  const other = fakes.remote(emptyList);
  const own = fakes.remote(({ route }) =>
    route === "GET /v1/sandboxes" ? emptyList() : Response.redirect(`${other.baseUrl}/moved`, 307),
  );
  await world.ok(["auth", "login", "--base-url", own.baseUrl, "--api-key", "stored"]);
  const TANGLE_API_KEY_FILE = join(world.write("keys", { key: "file\n" }), "key");
  const env = { TANGLE_API_KEY_FILE, TANGLE_API_KEY: "variable" };
  await world.ok(["sandbox", "list", "--api-key", "flag"], { env });
  for (const some of [env, { TANGLE_API_KEY: "variable" }, {}]) await world.ok(["sandbox", "list"], { env: some });
  const sent = own.requests.slice(1).map(({ headers }) => headers.authorization.replace("Bearer ", ""));
  expect(sent).toEqual(["flag", "file", "variable", "stored"]);

  expect((await world.tangle(["sandbox", "get", "box"])).stderr).toContain(`redirects to ${other.baseUrl}`);
  await world.ok(["sandbox", "list", "--base-url", other.baseUrl]);
  await world.tangle(["hub", "connections"], { env: { TANGLE_HUB_URL: other.baseUrl } });
  const config = join(world.tangleHome, "config.json");
  writeFileSync(config, readFileSync(config, "utf8").replace(own.baseUrl, other.baseUrl));
  await world.ok(["sandbox", "list"]);
  expect(other.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined, undefined]);
  await world.ok(["auth", "logout"]);
});

test("on a terminal, a missing login opens the page for keys, takes one, and the command carries on", async () => {
  await using hosted = startHostedStandIn();
  await using world = createWorld({ env: { BROWSER: "browser", TANGLE_PLATFORM_URL: hosted.url } });
  world.write("bin", { browser: '#!/bin/sh\necho "$1" > "$HOME/opened"\n' });
  const create = ["sandbox", "create", "--name", "fresh", "--base-url", hosted.url];
  const { exitCode, screen } = await converse(world, create, [["Paste your key", KEY + ENTER]]);
  expect([exitCode, screen]).toEqual([0, expect.stringContaining("fresh")]);
  expect(screen).not.toContain(KEY);
  expect(readFileSync(join(world.home, "opened"), "utf8")).toBe(`${hosted.url}/app/keys\n`);
  expect(await statusOf(world)).toMatchObject({ target: "local" });
  expect(await statusOf(world, ["--base-url", hosted.url])).toMatchObject({ authenticated: true });

  const ours = await converse(world, ["sandbox", "list", "--base-url", server.url], [["Paste your key", key + ENTER]]);
  expect(ours).toEqual({ exitCode: 0, screen: expect.stringContaining("tangle serve keys create") });
  expect((await world.ok(["auth", "profiles", "list", "--json"])).json).toHaveLength(2);
});

test("a keychain holds the key in place of the file, and lets go of it", async () => {
  const held = new Map();
  const keychain = {
    set: async ({ name, value }) => void held.set(name, value),
    get: async ({ name }) => held.get(name) ?? null,
    delete: async ({ name }) => held.delete(name),
  };
  const credentials = new Credentials({ TANGLE_HOME: fakes.folder(), DBUS_SESSION_BUS_ADDRESS: "unused" }, keychain);
  await credentials.set("work", "https://a.test", "first");
  await credentials.set("work", "https://b.test", "second");
  expect(readFileSync(credentials.path, "utf8")).not.toContain("second");
  expect(await credentials.find("https://a.test")).toBeUndefined();
  expect(await credentials.find("https://b.test")).toEqual({ key: "second", profile: "work", store: "keychain" });
  await credentials.delete("work");
  expect(held.size).toBe(0);
});

test("a key goes over plain http, off loopback, only with a warning", async () => {
  await using world = createWorld({ env: { TANGLE_API_KEY: "dummy" } });
  const { baseUrl } = fakes.remote(emptyList);
  const said = async (url: string) => (await world.ok(["sandbox", "list", "--base-url", url])).stderr;
  // The same mock, by a name that is not loopback's.
  expect(await said(baseUrl.replace("127.0.0.1", "0.0.0.0"))).toContain("is not https");
  expect(await said(baseUrl)).not.toContain("is not https");
  const safe = ["https://a.test", "http://localhost:1", "http://127.0.0.2", "http://[::1]:1"];
  const clear = ["http://a.test", "http://10.0.0.1", "http://127.0.0.1.a.test", "http://localhost.a.test"];
  expect([...safe, ...clear].filter(isInTheClear)).toEqual(clear);
});

test("a team's server, unlike the hosted service, is asked about its Hub and answers for itself", async () => {
  const user = await server.client("hub-user");
  expect((await user.tangle(["hub", "connect", "x", "--", "true"])).stderr).toContain("runs no Hub commands");
});
