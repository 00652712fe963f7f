// The Tangle home: what may be deleted in it, and what happens when its database is lost or it is moved.
import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import { MIGRATIONS } from "../../src/engine/store/schema.ts";
import { mountSmallDisk } from "../faults/small-disk.ts";
import { createWorld, until, type World, writeFiles } from "../support/world.ts";

const HEX = "0123456789abcdef01234567";
const UUID = "01234567-89ab-cdef-0123-456789abcdef";

const inHome = (world: World, ...path: string[]) => join(world.tangleHome, ...path);
const namesAt = (world: World, folder: string) => fs.readdirSync(inHome(world, folder)).sort();
const modeOf = (path: string) => fs.statSync(path).mode & 0o777;
const stopEngine = (world: World) => until(async () => (await world.tangle(["engine", "stop"])).exitCode === 0);
const pruneAll = async (world: World) => (await world.ok(["prune", "--older-than", "0", "--json"])).json;
const errorOf = async (world: World, ...args: string[]) => (await world.tangle([...args, "--json"])).json.error;

function sql(path: string, query: string) {
  using database = new Database(path);
  return query.startsWith("SELECT") ? database.query(query).values().flat() : database.run(query);
}

/** A sandbox with unapplied work, on a repository of its own. */
async function work(world: World, name: string, ...flags: string[]) {
  const id = await world.create("--name", name, "--from", await world.repo({ "base.txt": `${name}\n` }), ...flags);
  await world.exec(name, "echo work > work.txt");
  return id;
}

async function expectWork(world: World, name: string) {
  expect(await world.exec(name, "cat base.txt work.txt")).toBe(`${name}\nwork\n`);
  expect((await world.ok(["sandbox", "diff", name])).stdout).toContain("+work");
}

/** Rewrites a home that has only sandboxes in the first format, whose schema is the first migration. */
function toFirstFormat(world: World) {
  const [path, newer] = [inHome(world, "state.db"), join(world.home, "newer.db")];
  sql(path, `VACUUM INTO '${newer}'`);
  for (const suffix of ["", "-wal", "-shm"]) fs.rmSync(path + suffix, { force: true });
  const oldSandbox = "json_set(json_remove(doc, '$.template'), '$.blueprint', doc -> 'template')";
  sql(
    path,
    `${MIGRATIONS[0]} PRAGMA user_version = 1; ATTACH '${newer}' AS newer;
     INSERT INTO sandboxes (id, doc) SELECT id, ${oldSandbox} FROM newer.sandboxes;
     INSERT INTO caches (id, doc) SELECT id, doc FROM newer.caches`,
  );
  fs.rmSync(inHome(world, "state-backups"), { recursive: true });
  for (const id of namesAt(world, "sandboxes")) fs.rmSync(inHome(world, "sandboxes", id, "record.json"));
}

test("a folder in use keeps its files and its mode, while the engine's own are private and are freed", async () => {
  await using world = createWorld();
  const folders = [
    ...["tmp", "sandboxes", "snapshots", "layers", "setups", "batches", "applies/one", "tmp/.tangle-abc123"],
    ...[`sandboxes/sbx_${HEX.slice(12)}`, `layers/source-${HEX.slice(4)}`, `layers/.draft-${UUID}`],
    ...[`snapshots/${HEX.slice(4)}.git`, `setups/${HEX}-run_${HEX.slice(12)}`],
  ];
  const theirs = [...folders.map((folder) => `${folder}/mine.txt`), "reserve"];
  writeFiles(world.tangleHome, Object.fromEntries(theirs.map((path) => [path, "keep"])));
  fs.chmodSync(world.tangleHome, 0o775);
  const parents = ["tmp", "sandboxes", "snapshots", "layers", "setups"];
  const listing = () => parents.flatMap((parent) => namesAt(world, parent).map((name) => `${parent}/${name}`));
  const before = listing();

  await world.create(
    "--name",
    "box",
    "--git-url",
    `file://${await world.repo()}`,
    "--setup",
    "mkdir node_modules; echo > node_modules/x",
  );
  await stopEngine(world);
  const ours = listing().filter((path) => !before.includes(path));
  expect(new Set(ours.map((path) => path.split("/")[0]))).toEqual(new Set(parents.slice(1)));
  for (const path of [...ours, "state.db", "state-backups", "state-backups/latest.db"])
    expect([path, modeOf(inHome(world, path)) & 0o077]).toEqual([path, 0]);
  expect(modeOf(world.tangleHome)).toBe(0o755);

  await pruneAll(world);
  await stopEngine(world);
  expect(listing()).toEqual(before);
  for (const path of theirs) expect(fs.readFileSync(inHome(world, path), "utf8")).toBe("keep");
});

test("a database that is lost in any way stops every command, and the command that it names brings the work back", async () => {
  await using world = createWorld();
  await work(world, "box");
  const path = inHome(world, "state.db");
  const latest = inHome(world, "state-backups/latest.db");
  const afresh = (query: string) => {
    fs.rmSync(path);
    sql(path, query);
  };
  const losses = {
    missing: () => fs.rmSync(path),
    "zero-length": () => fs.truncateSync(path, 0),
    truncated: () => fs.truncateSync(path, 8192),
    garbage: () => fs.writeFileSync(path, "garbage ".repeat(1000)),
    "table-less": () => afresh("PRAGMA journal_mode = WAL"),
    "somebody else's": () => afresh("CREATE TABLE notes (text); PRAGMA user_version = 1"),
    emptied() {
      for (const table of sql(path, "SELECT name FROM sqlite_schema WHERE type = 'table'"))
        sql(path, `DELETE FROM ${table}`);
    },
    "a page overwritten"() {
      const [page] = sql(path, "SELECT rootpage FROM sqlite_schema WHERE name = 'sandboxes'");
      fs.writeFileSync(path, fs.readFileSync(path).fill(0xff, (page - 1) * 4096, page * 4096));
    },
  };
  for (const [loss, cause] of Object.entries(losses)) {
    await stopEngine(world);
    const backup = fs.readFileSync(latest);
    cause();
    const { exitCode, json } = await world.tangle([loss === "missing" ? "doctor" : "prune", "--json"]);
    expect([loss, exitCode, json.error?.code]).toEqual([loss, 65, "STATE_DAMAGED"]);
    expect(json.error.fix.command).toBe("tangle engine restore");
    expect(fs.readFileSync(latest).equals(backup)).toBe(true);
    const restored = (await world.ok(["engine", "restore", "--json"])).json;
    expect([loss, restored.from, restored.recovered]).toEqual([loss, latest, []]);
    if (loss === "garbage") expect(fs.readFileSync(join(restored.setAside, "state.db"), "utf8")).toStartWith("garbage");
  }
  await expectWork(world, "box");
  expect((await world.ok(["engine", "restore", "--json"])).json.restored).toBe(false);
  expect((await errorOf(world, "engine", "restore", "--from", inHome(world, "engine.reserve"))).code).toBe(
    "STATE_DAMAGED",
  );
});

test("a killed engine has left a recent backup, and a lost log loses no sandbox", async () => {
  await using world = createWorld();
  const latest = inHome(world, "state-backups/latest.db");
  await work(world, "early");
  await until(() => fs.existsSync(latest) && sql(latest, "SELECT name FROM sandboxes").includes("early"));
  await work(world, "late");
  await world.killEngine();
  fs.rmSync(inHome(world, "state.db-wal"));
  expect((await errorOf(world, "sandbox", "list")).cause).toContain("state.db-wal");
  await world.ok(["engine", "restore"]);
  for (const name of ["early", "late"]) await expectWork(world, name);
});

test("a database that is removed under a running engine is backed up on the way out; with no backup, the sandboxes still come back", async () => {
  await using world = createWorld();
  await work(world, "box");
  await world.sh("rm .tangle/state.db*");
  expect((await errorOf(world, "sandbox", "list")).code).toBe("STATE_DAMAGED");
  expect(sql(inHome(world, "state-backups/latest.db"), "SELECT name FROM sandboxes")).toEqual(["box"]);
  fs.rmSync(inHome(world, "state-backups"), { recursive: true });
  expect((await errorOf(world, "sandbox", "list")).code).toBe("STATE_DAMAGED");
  expect((await world.ok(["engine", "restore"])).stdout).toContain("Recovered sandbox box");
  await expectWork(world, "box");
});

test("an older database deletes nothing that is newer, and does not pass off a deleted sandbox as whole", async () => {
  await using world = createWorld();
  const repo = await world.repo({ "base.txt": "unknown\n" });
  await world.create("--name", "deleted", "--from", repo);
  const machine = { method: "POST", body: JSON.stringify({ name: "machine", fleetId: "lost" }) };
  await fetch("http://engine/v1/sandboxes", { ...machine, unix: inHome(world, "engine.sock") });
  await world.exec("machine", "echo work > work.txt");
  await stopEngine(world);
  await world.sh("cp .tangle/state.db old.db");
  await work(world, "newer");
  const unknown = await world.create("--name", "unknown", "--from", repo);
  await world.exec("unknown", "echo work > work.txt");
  await world.ok(["sandbox", "delete", "deleted", "--force"]);
  await stopEngine(world);
  await world.sh(`cp old.db .tangle/state.db; mv .tangle/sandboxes/${unknown}/record.json .`);

  expect((await world.ok(["sandbox", "get", "newer", "--json"])).json.warnings.join()).toContain("recovered");
  expect((await errorOf(world, "exec", "deleted", "true")).what).toBe("This sandbox's files are gone");
  await world.ok(["sandbox", "delete", "deleted", "--force"]);
  await stopEngine(world);
  expect((await pruneAll(world)).kept).toContainEqual(
    expect.objectContaining({ id: `sandboxes/${unknown}`, because: "unrecorded" }),
  );
  await stopEngine(world);
  const superseded = namesAt(world, "state-backups").find((name) => name.endsWith("superseded.db"));
  expect(sql(inHome(world, "state-backups", superseded), "SELECT name FROM sandboxes")).toContain("unknown");
  await world.sh(`mv record.json .tangle/sandboxes/${unknown}`);
  for (const name of ["newer", "unknown"]) await expectWork(world, name);
  expect(await world.exec("machine", "cat work.txt")).toBe("work\n");
});

test("a home of the first format is backed up, works at a new path, and is freed of what its engine left", async () => {
  await using world = createWorld();
  await work(world, "box");
  await stopEngine(world);
  toFirstFormat(world);
  const left = [`layers/.draft-1-${UUID}/x`, `layers/source-${HEX.slice(4)}/workspace/x`, "tmp/.tangle-abc123/x"];
  const theirs = ["layers/mine/x", `snapshots/${HEX.slice(4)}.git/x`];
  writeFiles(world.tangleHome, Object.fromEntries([...left, ...theirs].map((path) => [path, ""])));
  await world.sh("mv .tangle moved");
  world.env.TANGLE_HOME = join(world.home, "moved");

  await expectWork(world, "box");
  await stopEngine(world);
  expect(fs.existsSync(world.tangleHome)).toBe(false);
  await world.sh("mv moved .tangle");
  world.env.TANGLE_HOME = undefined;
  expect([...left, ...theirs].filter((path) => fs.existsSync(inHome(world, path)))).toEqual(theirs);
  const before = inHome(world, "state-backups", namesAt(world, "state-backups")[0]);
  expect(before).toEndWith("before-format-2.db");
  expect(sql(before, "SELECT name, user_version FROM sandboxes, pragma_user_version")).toEqual(["box", 1]);

  await world.ok(["engine", "restore", "--from", before]);
  await expectWork(world, "box");
  await world.ok(["sandbox", "delete", "box", "--force"]);
  await pruneAll(world);
  expect(namesAt(world, "layers")).toEqual(["mine"]);
});

test.each([
  ["cp -r", "cp -r .tangle copy"],
  ["plain tar", "mkdir copy; tar -C .tangle -cf - . | tar -C copy -xf -"],
])("a home copied with %s can be written to, and deleted files stay deleted", async (_, copy) => {
  await using world = createWorld();
  const repo = await world.repo({ "a/b/old": "1\n", "a/kept": "1\n" });
  await world.create("--name", "box", "--from", repo);
  await world.exec("box", "rm -r a/b; mkdir a/b; echo work > a/b/new");
  await world.ok(["sandbox", "diff", "box"]);
  await stopEngine(world);
  await world.sh(copy);
  world.env.TANGLE_HOME = join(world.home, "copy");

  expect(await world.exec("box", "echo 2 >> a/kept && echo 2 >> a/b/new && ls a/b")).toBe("new\n");
  await world.ok(["sandbox", "apply", "box"]);
  expect(await world.sh("cd repo-1; ls a/b; cat a/kept")).toBe("new\n1\n2\n");
  await stopEngine(world);
});

test("a copy works whole and leaves its original alone, and a home may be moved under its engine or linked to", async () => {
  await using world = createWorld();
  await work(world, "box", "--setup", "mkdir node_modules; echo dep > node_modules/dep");
  await stopEngine(world);
  await world.sh("mkdir copy; tar -C .tangle --hard-dereference -cf - . | tar -C copy -xpf -");
  const original = () => world.sh("find .tangle -printf '%p %s %T@\\n'");
  const before = await original();

  world.env.TANGLE_HOME = join(world.home, "copy");
  await expectWork(world, "box");
  await world.sh("mv copy moved; ln -s moved link");
  world.env.TANGLE_HOME = join(world.home, "link");
  expect(await world.exec("box", "cat node_modules/dep; echo more > more.txt")).toBe("dep\n");
  await world.ok(["sandbox", "apply", "box"]);
  expect(await world.sh("cat repo-1/more.txt")).toBe("more\n");
  await world.ok(["sandbox", "stop", "box"]);
  await pruneAll(world);
  await stopEngine(world);
  expect(await world.sh("find moved/sandboxes moved/layers moved/snapshots moved/setups -mindepth 1")).toBe("");
  expect(fs.existsSync(join(world.home, "copy"))).toBe(false);

  world.env.TANGLE_HOME = undefined;
  expect(await original()).toBe(before);
  await expectWork(world, "box");
});

test("what a kill leaves half deleted or half made is freed in the end, and nothing else", async () => {
  await using world = createWorld();
  await work(world, "kept");
  const doomed = await world.create();
  await world.exec(doomed, "seq 3000 | xargs mkdir");
  const hasDraft = (folder: string) =>
    fs.existsSync(inHome(world, folder)) && namesAt(world, folder).some((name) => name.startsWith(".draft-"));
  const cutShort = {
    sandboxes: ["sandbox", "delete", doomed, "--force"],
    setups: ["sandbox", "create", "--setup", "sleep 60"],
  };
  for (const [folder, args] of Object.entries(cutShort)) {
    await world.ok(["sandbox", "list"]);
    const pid = await world.enginePid();
    const command = world.start(args);
    while (!hasDraft(folder) && command.child.exitCode === null) await Bun.sleep(0);
    process.kill(pid, "SIGKILL");
    command.child.kill("SIGKILL");
    await command.finished;
  }
  expect(hasDraft("setups")).toBe(true);
  expect((await world.ok(["sandbox", "list", "--json"])).json.map(({ name }) => name)).toEqual(["kept"]);
  await stopEngine(world);
  expect([namesAt(world, "sandboxes").length, namesAt(world, "setups")]).toEqual([1, []]);
  await expectWork(world, "kept");
});

test("a full disk leaves the last backup as it was", async () => {
  await using disk = await mountSmallDisk();
  await using world = createWorld({ build: disk.build, env: { TANGLE_HOME: join(disk.path, "home") } });
  await world.create();
  await stopEngine(world);
  const backups = join(disk.fromOutside, "home/state-backups");
  await world.create();
  disk.fill();
  const before = fs.readFileSync(join(backups, "latest.db"));
  await stopEngine(world);
  disk.makeRoom();
  expect(fs.readdirSync(backups)).toEqual(["latest.db"]);
  expect(fs.readFileSync(join(backups, "latest.db")).equals(before)).toBe(true);
});
