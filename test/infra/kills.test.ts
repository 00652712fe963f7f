// The short form: a round of each kind of work. `npm run test:faults` plays many more.
import { expect, test } from "bun:test";
import { watchForLeaks } from "../faults/leaks.ts";
import { familyOf } from "../faults/processes.ts";
import { planOf, playRound } from "../faults/round.ts";
import { createWorld, until } from "../support/world.ts";

/** Each has a budget that runs out on the way. */
const SEEDS = [16, 13, 6, 3];

test.concurrent.each(SEEDS.map((seed) => [planOf(seed).kind, seed] as const))(
  "a %s that is killed at random loses, repeats, overspends and leaks nothing (seed %d)",
  async (_kind, seed) => {
    expect(await playRound(seed)).toBeArray();
  },
);

test("a fleet whose command is killed while it makes its machines leaves none", async () => {
  await using world = createWorld();
  using leaks = watchForLeaks(world);
  const { child, finished } = world.start(["fleet", "create", "--count", "500"]);
  await until(() => familyOf(world).guest.length > 1);
  child.kill("SIGKILL");
  await finished;
  expect(await leaks.find()).toEqual([]);
});
