import { expect, test } from "bun:test";
import fc from "fast-check";
import { findWinner, median, passRate, signTest } from "../../src/api/statistics.ts";
import { Throttle } from "../../src/runs/batch/throttle.ts";

const scores = (passes: number[], tried = 1) => new Map(passes.map((passed, task) => [`t${task}`, { passed, tried }]));
const times = (count: number, value: number) => Array(count).fill(value);

test("one try a task gives the textbook Wilson interval", () => {
  const { rate, low, high } = passRate(scores([...times(8, 1), 0, 0])) ?? {};
  expect([rate, low?.toFixed(3), high?.toFixed(3)]).toEqual([0.8, "0.490", "0.943"]);
});

test("repeats that always agree add no certainty, and repeats that vary do", () => {
  expect(passRate(scores([10, 10, 0, 0], 10))).toEqual(passRate(scores([1, 1, 0, 0])));
  expect(passRate(scores([5, 5, 5, 5], 10))?.low).toBeCloseTo(
    passRate(scores([...times(20, 1), ...times(20, 0)]))?.low ?? 0,
  );
});

test("the sign test is exact, at any size", () => {
  expect(signTest(6, 0)).toBeCloseTo(2 / 64, 12);
  expect(signTest(2, 8)).toBeCloseTo((2 * 56) / 1024, 12);
  expect(signTest(0, 0)).toBe(1);
  expect(signTest(25_220, 24_780)).toBeCloseTo(0.05, 2);
});

test("a winner needs six clear tasks against one rival, and must beat every rival", () => {
  const contest = (...sides: number[][]) =>
    findWinner(new Map(sides.map((side, n) => [`side${n}`, scores(side)])))?.winner;
  expect(contest(times(5, 0), times(5, 1))).toBeNull();
  expect(contest(times(6, 0), times(6, 1))).toBe("side1");
  expect(contest(times(9, 0), times(9, 1), [0, ...times(8, 1)])).toBeNull();
});

test("equal agents are given a winner at most one time in twenty", () => {
  const side = fc.array(fc.nat(3), { minLength: 30, maxLength: 30 });
  const contests = fc.sample(fc.noBias(fc.tuple(side, side, side)), { seed: 5, numRuns: 1000 });
  const winners = contests.filter(
    (sides) => findWinner(new Map(sides.map((one, n) => [`${n}`, scores(one, 3)])))?.winner,
  );
  expect(winners.length).toBeLessThan(50);
});

test("the median is the middle, or between the middle two", () => {
  expect([median([9, 1, 2]), median([10, 1, 2, 4]), median([])]).toEqual([2, 3, null]);
});

test("a burst of 429s halves the concurrency once, and quiet work wins it back", async () => {
  const throttle = new Throttle(4);
  const slots = [await throttle.enter(), await throttle.enter(), await throttle.enter()];
  expect([slots.map((slot) => slot.slowDown()), throttle.limit]).toEqual([[true, false, false], 2]);
  let entered = false;
  const waiting = throttle.enter().then((slot) => {
    entered = true;
    slot.leave();
  });
  slots.pop()?.leave();
  await Bun.sleep(0);
  expect(entered).toBe(false);
  for (const slot of slots) slot.leave();
  await waiting;
  for (let done = 0; done < 20; done++) (await throttle.enter()).leave();
  expect(throttle.limit).toBe(4);
});
