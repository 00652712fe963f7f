import { expect, test } from "bun:test";
import fc from "fast-check";
import type { Batch, BatchResult } from "../../src/api/batch/result.ts";
import { totalsOf } from "../../src/api/batch/totals.ts";
import { conclusions } from "../../src/api/batch/wording.ts";
import { adjustForMany, findWinner, median, passRate, signTest, tasksNeeded } from "../../src/api/statistics.ts";
import { noCost } from "../../src/api/usage.ts";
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

test("among five equal agents, with repeats that agree, any pair is called clear at most one time in twenty", () => {
  const side = fc.array(fc.constantFrom(0, 5), { minLength: 60, maxLength: 60 });
  const contests = fc.sample(fc.noBias(fc.tuple(side, side, side, side, side)), { seed: 5, numRuns: 500 });
  const pairs = contests.map((sides) => findWinner(new Map(sides.map((one, n) => [`${n}`, scores(one, 5)])))?.pairs);
  expect(pairs.filter((ten) => ten?.some(({ clear }) => clear)).length).toBeLessThan(25);
  expect(pairs.filter((ten) => ten?.some(({ pValue }) => pValue < 0.05)).length).toBeGreaterThan(50);
  expect(adjustForMany([0.04, 0.01, 0.03, 0.9])).toEqual([0.09, 0.04, 0.09, 0.9]);
});

test.each([
  [1, 0, 2, 1],
  [5, 2, 3, 1],
  [4, 1, 15, 6],
])("the tasks asked for show %i wins, %i losses and %i ties about four times in five", (wins, losses, ties, pairs) => {
  const size = tasksNeeded({ wins, losses, ties }, pairs);
  const task = fc.constantFrom(...times(wins, 1), ...times(losses, -1), ...times(ties, 0));
  const batches = fc.sample(fc.noBias(fc.array(task, { minLength: size, maxLength: size })), { seed: 5, numRuns: 500 });
  const count = (leads: number[], lead: number) => leads.filter((one) => one === lead).length;
  const shown = batches.filter((leads) => signTest(count(leads, 1), count(leads, -1)) < 0.05 / pairs);
  expect(shown.length / 500).toBeWithin(0.75, 0.96);
});

test("every pair of agents is compared, and oracle and none only judge the tasks", () => {
  // A character for each task: passed, failed or errored.
  const marks = { oracle: "ppppppppfe", none: "pfffffffff", a: "pppppppppp", b: "pppppppppf", c: "ffffffffff" };
  const results = Object.entries(marks).flatMap(([backendId, own]) =>
    [...own].map((mark, task) => {
      const status = { p: "passed", f: "failed" }[mark] ?? "errored";
      return { backendId, taskId: `t${task}`, status, success: mark === "p", durationMs: 90, retries: 0, ...noCost() };
    }),
  ) as BatchResult[];
  const backends = Object.keys(marks).map((id) => ({ id, type: id }));
  const batch = { totalTasks: 10, reps: 1, checked: true, backends } as Batch;
  const totals = totalsOf(batch, results);
  expect(totals.byBackend).toMatchObject({ b: { durationPerPassMs: 100 }, c: { durationPerPassMs: null } });
  expect(conclusions({ ...batch, ...totals, results })).toEqual([
    "No winner: a is not clearly ahead of every other.",
    expect.stringMatching(/^a against b: \+10 points .* Too few tasks to tell: about \d+ would show a lead of this/),
    expect.stringMatching(/^a against c: .*\(p = 0.006\). It is better.$/),
    expect.stringMatching(/^b against c: .*\(p = 0.008\). It is better.$/),
    "Each p allows for there being 3 pairs.",
    expect.stringMatching(
      /^The task set: oracle should have passed t8,.* no verdict on t9; none should have failed t0,/,
    ),
    expect.stringContaining("1 result with no verdict"),
  ]);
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
