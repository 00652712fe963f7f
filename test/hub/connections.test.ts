import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { useWorld } from "../drivers/contract.ts";
import { startRemoteServer } from "../support/mcp-servers.ts";
import { createWorld, processesWith, uniqueSeconds, until } from "../support/world.ts";
import { CREDENTIAL, connectFiles, createBox, FILESYSTEM_SERVER, hubCall, turn } from "./support.ts";

const current = useWorld(createWorld);
const hub = async (...args) => (await current().ok(["hub", ...args, "--json"])).json;

test("a connection is listed, searched, described and revoked", async () => {
  const world = current();
  await connectFiles(world, "files");
  const listed = await hub("connections");
  expect(listed.connections).toMatchObject([{ providerId: "files", accountDisplay: "node", health: "healthy" }]);
  expect(JSON.stringify(listed)).not.toContain(CREDENTIAL);
  expect((await world.ok(["hub", "tools", "search"])).stdout).toMatch(/files\.create_directory +write +ask/);
  expect((await hub("tools", "search", "read", "text")).tools[0]).toMatchObject({
    path: "files.read_text_file",
    risk: "read",
  });
  expect((await world.ok(["hub", "tools", "describe", "files.write_file"])).stdout).toMatch(/destructive.*"content"/s);

  for (const flags of [["nope:*"], ["files:nope"], ["files"], ["*:*", "--allow-writes"]]) {
    const { exitCode } = await world.tangle(["agent", "prompt", "Go", "--from", ".", "--connection", ...flags]);
    expect([flags, exitCode]).toEqual([flags, 64]);
  }
  expect((await world.ok(["sandbox", "list", "--json"])).json).toEqual([]);
  await hub("connections", "revoke", "files");
  expect([await hub("connections"), await world.sh("ls .tangle/hub")]).toEqual([{ connections: [] }, ""]);
});

test.each([
  [69, ["--env", `TOKEN=${CREDENTIAL}`, "--", "sh", "-c", 'echo "bad $TOKEN" >&2; exit 3'], "code 3: bad [secret]"],
  [69, ["--", "no-such-program"], "no-such-program"],
  [64, ["--url", "https://example.com", "--header", CREDENTIAL], "--header"],
  [64, [], "either a command"],
])("a server that cannot be used exits %d and is not kept: %j", async (code, args, told) => {
  const { exitCode, stderr } = await current().tangle(["hub", "connect", "bad", ...args]);
  expect([exitCode, stderr]).toEqual([code, expect.stringContaining(told)]);
  expect(stderr).not.toContain(CREDENTIAL);
  expect(await hub("connections")).toEqual({ connections: [] });
});

test("a --url connection sends its header, an unannotated tool asks, and a profile can grant it", async () => {
  const world = current();
  using remote = startRemoteServer();
  expect((await world.tangle(["hub", "connect", "web", "--url", `${remote.url}/wrong`])).exitCode).toBe(69);
  await hub("connect", "web", "--url", `${remote.url}/mcp`, "--header", `Authorization: Bearer ${CREDENTIAL}`);
  const connections = [{ connectionId: "web", capabilities: ["ping"], alias: "site" }];
  world.write(".", { "profile.json": JSON.stringify({ connections }) });
  const args = [await createBox(world), "Go", "--profile", "profile.json", "--json"];
  const { json } = await turn(world, [hubCall("site_ping", {})], args);
  expect([json.approval.risk, remote.calls]).toEqual(["destructive", []]);
  await hub("approvals", "approve", json.approval.id);
  expect((await turn(world, [hubCall("site_ping", {})], args)).json.response).toContain("pong by http");
  expect(remote.calls).toMatchObject([{ authorization: `Bearer ${CREDENTIAL}` }]);
});

test.each(["idle", "killed"])(
  "a server has only its own environment, and ends with its children when the engine is %s",
  async (how) => {
    await using world = createWorld({ env: { TANGLE_HUB_IDLE_MS: how === "idle" ? "200" : undefined } });
    const child = uniqueSeconds();
    world.write(".", { serve: `#!/bin/sh\nenv > seen\nsleep ${child} &\nexec node ${FILESYSTEM_SERVER} .\n` });
    await world.ok(["hub", "connect", "files", "--env", "MINE", "--", "./serve"], { env: { MINE: "1" } });
    const names = readFileSync(`${world.home}/seen`, "utf8").match(/^\w+/gm);
    expect(names.filter((name) => !["PWD", "SHLVL", "_"].includes(name)).sort()).toEqual(["HOME", "MINE", "PATH"]);
    const steps = [hubCall("files_list_directory", { path: "." })];
    const { stdout } = await turn(world, steps, [await createBox(world), "Go", "--connection", "*:*"]);
    expect(stdout).toContain("[FILE] seen");
    if (how === "killed") {
      expect(processesWith(child)).toHaveLength(1);
      await world.killEngine();
    }
    await until(() => processesWith(child).length === 0);
  },
);

test("a hosted target is asked on its Hub routes, and never for what is not public", async () => {
  const world = current();
  const seen = [];
  using host = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch({ url, headers }) {
      seen.push([new URL(url).pathname, headers.get("authorization")]);
      return Response.json({ success: true, data: { connections: [{ id: "c1", providerId: "github" }] } });
    },
  });
  const env = { TANGLE_BASE_URL: host.url.origin, TANGLE_API_KEY: "dummy" };
  expect((await world.ok(["hub", "connections"], { env })).stdout).toMatch(/c1 +github/);
  await world.ok(["hub", "approvals", "approve", "a1"], { env: { ...env, TANGLE_HUB_URL: `${host.url}other` } });
  for (const args of [
    ["hub", "connect", "x", "--", "true"],
    ["agent", "prompt", "b", "Go", "--connection", "github:*", "--allow-writes"],
  ]) {
    expect((await world.tangle(args, { env })).stderr).toContain("cannot be used with the hosted service");
  }
  expect(seen.filter(([path]) => path !== "/health")).toEqual([
    ["/v1/hub/connections", "Bearer dummy"],
    ["/other/v1/hub/approvals/a1/approve", "Bearer dummy"],
  ]);
});
