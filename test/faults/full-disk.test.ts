import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { createWorld } from "../support/world.ts";
import { KINDS } from "./round.ts";
import { mountSmallDisk } from "./small-disk.ts";
import { assertNothingRanTwice, installStandIn, startWitness } from "./witness.ts";
import { WORK } from "./work.ts";

/** The call to the model or the witness at which the disk fills. At 0 it is full before there is an engine. */
const CALLS = process.env.TANGLE_TEST_LONG ? [1, 2, 3, 4] : [2];
const CASES = KINDS.flatMap((kind) =>
  CALLS.filter((call) => kind !== "prompt" || call < 3).map((call) => [kind, call] as const),
);

test.each([...CASES, ["prompt", 0] as const])(
  "a %s whose disk fills at call %d says so, and goes on once there is room",
  async (kind, call) => {
    await using disk = await mountSmallDisk();
    await using world = createWorld({ build: disk.build, env: { TANGLE_HOME: join(disk.path, "home") } });
    using witness = startWitness(world);
    installStandIn(world);
    const repo = await world.repo();
    const work = WORK[kind]({ world, witness, repo, harness: "claude-code", tokens: 1e6, killed: [], minKills: 0 });
    const goOn = () => world.tangle([...work.next(), "--json"]);

    if (call === 0) disk.fill();
    else witness.atCall(call, disk.fill);
    const stopped = await goOn();
    expect(stopped.stdout).toContain('"DISK_FULL"');
    disk.makeRoom();
    expect(stopped.stdout).not.toMatch(/"(INTERNAL|VERIFY_FAILED)"/);
    expect(await work.review(stopped)).toBe(false);

    const resumed = await goOn();
    expect(resumed).toMatchObject({ exitCode: 0 });
    expect(await work.review(resumed)).toBe(true);
    assertNothingRanTwice(witness);
    await work.discard();
    await world.ok(["engine", "stop", "--force"]);
    cpSync(join(disk.fromOutside, "home/state.db"), join(world.folder, "state.db"));
    using state = new Database(join(world.folder, "state.db"));
    expect(state.query("PRAGMA integrity_check").values()).toEqual([["ok"]]);
  },
);

test("prune makes room on a disk that is too full for an engine to start", async () => {
  await using disk = await mountSmallDisk();
  await using world = createWorld({ build: disk.build, env: { TANGLE_HOME: join(disk.path, "home") } });
  const [spent, wanted] = [await world.create(), await world.create()];
  await world.exec(spent, "head -c 4000000 /dev/zero > ~/download");
  await world.exec(wanted, "echo work > work.txt");
  await world.ok(["engine", "stop"]);
  disk.fill();
  const refused = await world.tangle(["sandbox", "list", "--json"]);
  expect(refused.json.error).toMatchObject({ code: "DISK_FULL", fix: { command: "tangle prune" } });

  const { json } = await world.ok(["prune", "--older-than", "0", "--json"]);
  expect(json.removed).toContainEqual(expect.objectContaining({ id: spent }));
  expect(json.kept).toMatchObject([{ id: wanted, reason: "1 changed file not applied" }]);
  expect(await world.exec(wanted, "cat work.txt")).toBe("work\n");
});
