import { expect, test } from "bun:test";
import { join } from "node:path";
import { useWorld } from "../drivers/contract.ts";
import { createWorld, processesWith, uniqueSeconds, until } from "../support/world.ts";

const current = useWorld(createWorld);
const built = await Bun.build({ entrypoints: [join(import.meta.dir, "notes-server.ts")], target: "node" });
const SERVER = await built.outputs[0].text();

const plain = (...values: string[]) => values.map((value) => ({ kind: "public", value }));
const bearer = (key: string) => ({ Authorization: { kind: "secret-ref", key, format: "bearer" } });

async function boxWith(mcp: object, ...flags: string[]) {
  const world = current();
  await world.ok(["secret", "create", "right", "open-sesame", "--force"]);
  await world.ok(["secret", "create", "wrong", "close-sesame", "--force"]);
  world.write(".", { "profile.json": JSON.stringify({ mcp }) });
  const repo = await world.repo({ "tools/notes.mjs": SERVER });
  return world.create("--from", repo, "--profile", "profile.json", "--secret", "right", "--secret", "wrong", ...flags);
}

async function statusOf(box: string, ...flags: string[]) {
  const { servers } = (await current().ok(["backend", "mcp-status", box, "--json", ...flags])).json;
  return Object.fromEntries(servers.map((server: { name: string }) => [server.name, server]));
}

test("a stdio server is started in the sandbox with its folder and secret, and failures say why", async () => {
  const env = { NOTES_TOKEN: { kind: "secret-ref", key: "right" } };
  const box = await boxWith({
    notes: { command: "node", args: plain("notes.mjs", "stdio"), cwd: "tools", env },
    off: { enabled: false },
    absent: { command: "no-such-program" },
    crashes: {
      command: "node",
      args: plain("-e", "console.error('bad', process.env.NOTES_TOKEN); process.exit(3)"),
      env,
    },
  });
  expect(await statusOf(box)).toMatchObject({
    notes: { status: "connected", tools: ["find", "add"], serverInfo: { version: "/workspace/tools 11" } },
    off: { status: "disabled" },
    absent: { status: "failed", error: "The sandbox has no program named no-such-program" },
    crashes: { status: "failed", error: "it exited with code 3: bad [secret]" },
  });
  expect((await current().ok(["backend", "mcp-status", box])).stdout).toMatch(
    /notes +connected +stdio +2 tools: find, add/,
  );
  await current().ok(["secret", "delete", "right", "--force"]);
  expect((await statusOf(box)).notes.error).toContain("needs the secret right");
});

test("a server that never answers times out and is ended", async () => {
  const seconds = uniqueSeconds();
  const box = await boxWith({ mute: { command: "sleep", args: plain(seconds) } });
  expect((await statusOf(box, "--timeout", "500")).mute.error).toBe("it did not answer within 0.5 s");
  expect(processesWith(`sleep ${seconds}`)).toEqual([]);
});

test("http and sse servers are reached through the sandbox's network rules", async () => {
  const world = current();
  const web = world.spawn([
    "node",
    join(world.write("web", { "notes.mjs": SERVER }), "notes.mjs"),
    "web",
    "10.99.0.20",
    "0",
  ]);
  try {
    const host = `10.99.0.20:${await until(() => web.output("stdout").trim())}`;
    const mcp = {
      http: { url: `http://${host}/mcp`, headers: bearer("right") },
      sse: { url: `http://${host}/sse`, transport: "sse", headers: bearer("right") },
      silent: { url: `http://${host}/silent`, transport: "sse", headers: bearer("right") },
      refused: { url: `http://${host}/mcp`, headers: bearer("wrong") },
    };
    expect(await statusOf(await boxWith(mcp, "--allow-host", host), "--timeout", "5000")).toMatchObject({
      http: { status: "connected", tools: ["find", "add"], serverInfo: { version: "http" } },
      sse: { status: "connected", tools: ["find", "add"], serverInfo: { version: "sse" } },
      silent: { status: "failed", error: "it did not answer within 5 s" },
      refused: { status: "failed", error: "HTTP 401: refused Bearer [secret]" },
    });
    expect(await statusOf(await boxWith(mcp))).toMatchObject({
      http: { status: "failed", error: expect.stringContaining("HTTP 403: tangle:") },
      sse: { status: "failed", error: expect.stringContaining("403") },
    });
  } finally {
    web.child.kill();
  }
});

test("localhost is the sandbox's own", async () => {
  const box = await boxWith({ inner: { url: "http://127.0.0.1:8123/mcp", headers: bearer("right") } });
  expect((await statusOf(box)).inner.status).toBe("failed");
  await current().exec(
    box,
    "node tools/notes.mjs web 127.0.0.1 8123 > /tmp/port & until test -s /tmp/port; do sleep 0.1; done",
  );
  expect((await statusOf(box)).inner.status).toBe("connected");
});
