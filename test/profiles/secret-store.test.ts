import { expect, test } from "bun:test";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { SecretStore } from "../../src/formats/secret-store.ts";
import { createWorld, type World } from "../support/world.ts";
import { converse, ENTER } from "./converse.ts";

const VALUE = "dummy-secret-7c41";
const filesHolding = async (world: World, text: string) =>
  (await world.sh(`grep -rlF -D skip ${text} .tangle || true`)).split("\n").filter(Boolean);
const HEADERS = { Authorization: { kind: "secret-ref", key: "wiki" } };
const PROFILE = JSON.stringify({ mcp: { wiki: { url: "http://127.0.0.1:9/mcp", headers: HEADERS } } });

test("secrets come from stdin, an argument or a hidden prompt, stay private, and are never shown", async () => {
  await using world = createWorld();
  await world.ok(["secret", "create", "piped"], { stdin: `${VALUE}\n` });
  await world.ok(["secret", "create", "../given", VALUE]);
  expect((await converse(world, ["secret", "create", "typed"], [["Value of", VALUE + ENTER]])).screen).not.toContain(
    VALUE,
  );
  const store = new SecretStore(world.env);
  expect(Object.values(await store.values(["piped", "../given", "typed"]))).toEqual([VALUE, VALUE, VALUE]);
  const folder = join(world.tangleHome, "secrets");
  expect(readdirSync(folder).map((file) => statSync(join(folder, file)).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
  for (const flags of [[], ["--json"]]) {
    const { stdout } = await world.ok(["secret", "list", ...flags]);
    expect([stdout.includes("piped"), stdout.includes(VALUE)]).toEqual([true, false]);
  }

  expect((await world.tangle(["secret", "create", "piped", "other"])).exitCode).toBe(64);
  expect((await world.tangle(["secret", "create", "empty"], { stdin: "\n" })).exitCode).toBe(64);
  expect((await world.tangle(["secret", "delete", "piped"])).exitCode).toBe(64);
  await world.ok(["secret", "delete", "piped", "--force"]);
  expect((await store.list()).map(({ name }) => name)).toEqual(["../given", "typed"]);
});

test("a stand-in keychain holds the value in place of the file, until it stops working", async () => {
  await using world = createWorld();
  const held = new Map<string, string>();
  const keychain = {
    set: async ({ name, value }: { name: string; value: string }) => void held.set(name, value),
    get: async ({ name }: { name: string }) => held.get(name) ?? null,
    delete: async ({ name }: { name: string }) => held.delete(name),
  };
  const store = new SecretStore({ HOME: world.home, DBUS_SESSION_BUS_ADDRESS: "unused" }, keychain);
  await store.set("wiki", VALUE);
  expect([await store.get("wiki"), await filesHolding(world, VALUE)]).toEqual([VALUE, []]);
  keychain.set = () => Promise.reject(new Error("locked"));
  expect((await store.set("wiki", "newer")).store).toBe("file");
  expect([await store.get("wiki"), held.size]).toEqual(["newer", 0]);
});

test("a secret-ref is filled only from a stored secret that is named, or nothing starts", async () => {
  await using world = createWorld({ env: { wiki: VALUE, WIKI: VALUE } });
  world.write(".", { "p.json": PROFILE });
  const prompt = async (...flags: string[]) =>
    (await world.tangle(["agent", "prompt", "Hi", "--from", ".", "--profile", "p.json", "--json", ...flags])).json
      .error;
  expect(await prompt("--secret", "wiki")).toMatchObject({
    code: "SECRET_MISSING",
    fix: { command: "tangle secret create wiki" },
  });
  await world.ok(["secret", "create", "wiki", VALUE]);
  expect(await prompt()).toMatchObject({ code: "SECRET_MISSING", nextStep: expect.stringContaining("--secret wiki") });
  expect((await world.tangle(["sandbox", "create", "--profile", "p.json"])).exitCode).toBe(78);
  expect(existsSync(join(world.tangleHome, "state.db"))).toBe(false);

  const box = await world.create("--profile", "p.json", "--secret", "wiki");
  expect((await world.ok(["sandbox", "get", box, "--json"])).json.secretNames).toEqual(["wiki"]);
  expect(await filesHolding(world, VALUE)).toEqual([expect.stringContaining("/secrets/")]);
});

test("a remote host cannot ask for a secret by listing its name", async () => {
  await using world = createWorld();
  await world.ok(["secret", "create", "wiki", VALUE]);
  const bodies: string[] = [];
  await using host = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      bodies.push(await request.text());
      return Response.json(
        { id: "box", status: "running", secretNames: ["wiki"] },
        { headers: { "x-tangle-server": "1" } },
      );
    },
  });
  const prompt = (...flags: string[]) =>
    world.tangle(["agent", "prompt", "box", "Hi", "--base-url", host.url.href, "--api-key", "dummy", ...flags]);
  await prompt();
  expect(bodies.join()).toContain('"text":"Hi"');
  expect(bodies.join()).not.toContain(VALUE);
  await prompt("--secret", "wiki");
  expect(bodies.join()).toContain(VALUE);
});
