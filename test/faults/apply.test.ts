import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { createWorld, until } from "../support/world.ts";
import { playApplyRound } from "./apply-round.ts";
import { mountSmallDisk } from "./small-disk.ts";

test("apply, undo and prune that are killed beside an editor lose no byte", async () => {
  expect((await playApplyRound(1, 6)).length).toBeGreaterThan(0);
});

test("applies at once keep every edit, and are undone one by one", async () => {
  await using world = createWorld();
  const repo = await world.repo({ a: Array.from({ length: 50 }, (_, at) => `${at}\n`).join("") });
  const boxes = await Promise.all([1, 2, 3, 4, 5, 6].map(() => world.create("--from", repo)));
  await Promise.all(boxes.map((box, at) => world.exec(box, `sed -i '${at * 8 + 1}s/.*/agent/' a`)));
  await Promise.all(boxes.map((box) => world.ok(["sandbox", "apply", box])));
  expect(await world.sh("grep -c agent a", repo)).toBe("6\n");
  await Promise.all(boxes.map(() => world.ok(["undo"], { cwd: repo })));
  expect(await world.sh("git status --short", repo)).toBe("");
});

test("nothing is applied while a turn is writing, unless forced", async () => {
  await using world = createWorld();
  const repo = await world.repo();
  const box = await world.create("--from", repo);
  world.model.setScript(() => ({ shell: "echo half > half; sleep 600" }));
  const turn = world.start(["agent", "prompt", box, "Work", "--harness", "pi"]);
  await until(async () => (await world.exec(box, "ls")).includes("half"));
  for (const flags of [[], ["--branch", "half"]]) {
    const { json } = await world.tangle(["sandbox", "apply", box, "--json", ...flags]);
    expect(json.error).toMatchObject({ code: "APPLY_REFUSED", details: { reason: "turn-running" } });
  }
  expect(existsSync(join(repo, "half"))).toBe(false);
  expect((await world.ok(["sandbox", "apply", box, "--force", "--json"])).json.files).toEqual(["half"]);
  turn.child.kill("SIGINT");
  await turn.finished;
  await world.ok(["sandbox", "apply", box]);
});

test("a project on a full disk is left as it was, and the apply works once there is room", async () => {
  await using disk = await mountSmallDisk();
  await using world = createWorld({ build: disk.build });
  const repo = await world.repo();
  await world.sh(`cp -a ${repo} ${disk.fromOutside}/project`);
  const box = await world.create("--from", join(disk.path, "project"));
  await world.exec(box, "seq 100000 | tee README.md > new");
  const apply = ["sandbox", "apply", box, "--json"];
  disk.fill();
  expect((await world.tangle(apply)).json.error.code).toBe("DISK_FULL");
  // With room for the start of the first file.
  truncateSync(join(disk.fromOutside, "filler"), statSync(join(disk.fromOutside, "filler")).size - 100_000);
  expect((await world.tangle(apply)).json.error.code).toBe("DISK_FULL");
  expect(readdirSync(join(disk.fromOutside, "project")).sort()).toEqual([".git", "README.md"]);
  expect(readFileSync(join(disk.fromOutside, "project/README.md"), "utf8")).toBe("hello\n");
  disk.makeRoom();
  expect((await world.ok(apply)).json.files).toEqual(["README.md", "new"]);
});
