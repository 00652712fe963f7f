import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { BINARY, createWorld, processesWith, REAL_KEY, ROOT, until } from "../support/world.ts";

const enginesOf = (home: string) =>
  processesWith("internal engine").filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, "utf8").includes(`TANGLE_HOME=${home}\0`);
    } catch {
      return false;
    }
  });

test("twenty commands that race to start the engine all work, and share one", async () => {
  await using world = createWorld();
  const ids = await Promise.all(Array.from({ length: 20 }, () => world.create()));
  expect(new Set(ids).size).toBe(20);
  await until(() => enginesOf(world.tangleHome).length === 1);
  expect((await world.ok(["engine", "status", "--json"])).json.runningSandboxes).toBe(20);
});

test("its socket and folder are private, and no key is in its environment or on its disk", async () => {
  await using world = createWorld();
  await world.ok(["agent", "prompt", "Hi", "--from", await world.repo()]);
  expect(statSync(join(world.tangleHome, "engine.sock")).mode & 0o777).toBe(0o600);
  expect(statSync(world.tangleHome).mode & 0o777).toBe(0o700);
  expect(readFileSync(`/proc/${await world.enginePid()}/environ`, "utf8")).not.toContain(REAL_KEY);
  expect(await world.sh(`grep -rla -D skip ${REAL_KEY} .tangle || true`)).toBe("");
});

test("an idle sandbox stops, then the engine exits and frees what nothing uses", async () => {
  await using world = createWorld({ env: { TANGLE_ENGINE_IDLE_MS: "300" } });
  const repo = await world.repo();
  await world.ok(["sandbox", "delete", "--force", await world.create("--from", repo)]);
  await world.sh("echo more >> README.md", repo);
  const box = await world.create("--from", repo, "--idle-timeout", "1");
  await until(() => enginesOf(world.tangleHome).length === 0);
  expect(readdirSync(join(world.tangleHome, "snapshots"))).toHaveLength(1);
  expect((await world.ok(["sandbox", "get", box, "--json"])).json.status).toBe("stopped");
  expect(await world.exec(box, "cat README.md; git fsck 2>&1")).toBe("hello\nmore\n");
});

test("--lifetime stops a sandbox in the middle of work, and keeps its files", async () => {
  await using world = createWorld();
  const box = await world.create("--lifetime", "3");
  const { json } = await world.tangle(["exec", box, "--json", "--", "touch kept; sleep 50"]);
  expect(json.error.cause).toContain("--lifetime");
  expect(await world.exec(box, "ls")).toBe("kept\n");
});

test("a command may be silent for longer than the server's idle limit", async () => {
  await using world = createWorld();
  const box = await world.create();
  const init = {
    unix: join(world.tangleHome, "engine.sock"),
    method: "POST",
    body: '{"command":"sleep 16; echo late"}',
  };
  const buffered = fetch(`http://engine/v1/sandboxes/${box}/runtime/terminals/commands`, init).then((reply) =>
    reply.json(),
  );
  expect(await world.exec(box, "sleep 16; echo late")).toBe("late\n");
  expect(await buffered).toEqual({ result: { exitCode: 0, stdout: "late\n", stderr: "" } });
});

test("another build replaces the engine, but not while it has work", async () => {
  await using world = createWorld();
  const upgraded = join(world.folder, "upgraded");
  await world.sh(`cp --reflink=auto ${BINARY} ${upgraded}`);
  const box = await world.create();
  const first = await world.enginePid();
  const busy = world.start(["exec", box, "--", "echo ready; until test -e done; do sleep 0.05; done"]);
  await until(() => busy.output("stdout") === "ready\n");
  await world.sh(`${upgraded} sandbox list`);
  expect(await world.enginePid()).toBe(first);
  expect((await world.tangle(["engine", "stop", "--json"])).json.error.code).toBe("IN_PROGRESS");

  await world.exec(box, "touch done");
  expect((await busy.finished).exitCode).toBe(0);
  expect(await world.sh(`${upgraded} exec ${box} -- ls`)).toBe("done\n");
  expect(await world.enginePid()).not.toBe(first);
});

test("state from a newer version is refused and left as it was", async () => {
  await using world = createWorld();
  await world.ok(["sandbox", "list"]);
  await world.ok(["engine", "stop"]);
  const path = join(world.tangleHome, "state.db");
  const database = new Database(path);
  database.run("PRAGMA user_version = 999");
  database.close();
  const before = readFileSync(path);
  const { exitCode, json } = await world.tangle(["sandbox", "list", "--json"]);
  expect([exitCode, json.error.code]).toEqual([65, "STATE_TOO_NEW"]);
  expect(readFileSync(path).equals(before)).toBe(true);
});

test("a home too deep for a socket's path, with odd characters, works", async () => {
  await using world = createWorld();
  const TANGLE_HOME = join(world.home, "a, b:c", "d".repeat(120));
  const repo = await world.repo();
  const { stdout } = await world.ok(["sandbox", "create", "--from", repo], { env: { TANGLE_HOME } });
  const run = (...args: string[]) => world.ok(args, { env: { TANGLE_HOME } });
  await run("exec", stdout.trim(), "--", "echo more >> README.md");
  expect((await run("sandbox", "diff", stdout.trim())).stdout).toContain("+more");
  await run("engine", "stop");
  expect(existsSync(world.tangleHome)).toBe(false);
});

test("it runs from source too", async () => {
  await using world = createWorld();
  const tangle = join(ROOT, "src/main.ts");
  const script = `box=$(${tangle} sandbox create --from .); ${tangle} exec $box -- 'echo x > x'; ${tangle} sandbox diff $box`;
  expect(await world.sh(script, await world.repo())).toContain("+++ b/x");
});

test("names are unique, and `use` chooses the sandbox for a one-argument prompt", async () => {
  await using world = createWorld();
  const id = await world.create("--name", "mine");
  expect((await world.tangle(["sandbox", "create", "--name", "mine", "--json"])).json.error.code).toBe("CONFLICT");
  await world.ok(["use", "mine"]);
  expect((await world.ok(["agent", "prompt", "Hi", "--json"])).json.sandboxId).toBe(id);
});

test("a sandbox that a killed command made for a fleet, and never recorded, goes at the next start", async () => {
  await using world = createWorld();
  const own = await world.create();
  for (const fields of [{ fleetId: "lost" }, { fleetId: "gone" }]) {
    const request = { unix: join(world.tangleHome, "engine.sock"), method: "POST", body: JSON.stringify(fields) };
    expect((await fetch("http://localhost/v1/sandboxes", request)).status).toBe(201);
  }
  const ids = async () => (await world.ok(["sandbox", "list", "--json"])).json.map(({ id }) => id);
  expect(await ids()).toHaveLength(3);
  await world.killEngine();
  await until(async () => (await ids()).length === 1);
  expect(await ids()).toEqual([own]);
});
