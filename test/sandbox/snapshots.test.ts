// Snapshots of a sandbox that is in use. test/drivers has what every runtime gives alike.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { createWorld, until, type World } from "../support/world.ts";

const jsonIn =
  (world: World) =>
  async (...words: string[]) =>
    (await world.tangle([...words, "--json"])).json;

test("a log that grows and files that are locked are saved, and a bad chmod is reverted", async () => {
  await using world = createWorld();
  const [box, json] = [await world.create("--from", await world.repo({ "src/a": "a" })), jsonIn(world)];
  await world.exec(box, "head -c 9000000 /dev/zero > dev.log");
  await json("process", "spawn", box, "while :; do echo line >> dev.log; done");
  const { snapshotId } = await json("snapshot", "create", box);
  await world.ok(["fs", "download", box, ".", join(world.home, "whole")]);

  await world.exec(box, "mkdir src/new; echo b > src/new/b; chmod 0 src/new/b src/new src/a src");
  expect((await json("fs", "download", box, ".", join(world.home, "locked"))).error.what).toMatch(/^src .* be read/);
  const { undoSnapshotId } = await json("snapshot", "revert", box, snapshotId);
  expect(await world.exec(box, "find src -readable; cat src/a")).toBe("src\nsrc/a\na");
  await world.ok(["snapshot", "revert", box, undoSnapshotId]);
  const modes = "for at in src src/new src/new/b; do stat -c %a $at; chmod 700 $at; done; cat src/new/b";
  expect(await world.exec(box, modes)).toBe("0\n0\n0\nb\n");
});

test("commands wait for a revert, and one that was cut has to be finished", async () => {
  await using world = createWorld();
  const [box, json] = [await world.create("--from", await world.repo()), jsonIn(world)];
  await world.exec(box, "mkdir many; cd many; seq 1500 | xargs touch");
  const { snapshotId } = await json("snapshot", "create", box);
  await world.exec(box, "rm -r many");
  const reverting = world.start(["snapshot", "revert", box, snapshotId]);
  await until(async () => (await json("snapshot", "list", box)).length === 2);
  expect(await world.exec(box, "touch mine; ls many | wc -l")).toBe("1500\n");
  expect((await reverting.finished).exitCode).toBe(0);
  await world.exec(box, "test -e mine");

  const saved = join(world.tangleHome, "saved", snapshotId);
  await world.sh("mv home.tar.zst aside", saved);
  const revert = ["snapshot", "revert", box, snapshotId];
  expect((await world.tangle(revert)).stderr).toContain("half reverted");
  await world.killEngine();
  expect((await world.tangle(["exec", box, "--", "true"])).stderr).toContain(`tangle ${revert.join(" ")}`);
  await world.sh("mv aside home.tar.zst", saved);
  const { undoSnapshotId } = await json(...revert);
  await world.exec(box, "test ! -e mine");
  await world.ok(revert.with(3, undoSnapshotId));
  await world.exec(box, "test -e mine; rm many/1");

  const ofOne = [...revert, "--", "many/1"];
  await world.sh("mv workspace.tar.zst aside", saved);
  await world.tangle(ofOne);
  await world.killEngine();
  expect((await world.tangle(["exec", box, "--", "true"])).stderr).toContain(ofOne.join(" "));
  await world.sh("mv aside workspace.tar.zst", saved);
  await world.ok(ofOne);
  await world.exec(box, "test -e mine && test -e many/1");
});
