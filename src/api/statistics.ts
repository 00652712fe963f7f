// Comparing agents on a set of tasks. Repeats of one task are alike, so the task is the unit of evidence.
import type { Comparison, Interval, Pair, PairedComparison, PairedDifference } from "./batch/result.ts";

export interface Score {
  passed: number;
  tried: number;
}

/** Scores by task id. */
export type Scores = ReadonlyMap<string, Score>;

const Z_95 = 1.959964;
const SIGNIFICANCE = 0.05;
/** For a lead to be found four times in five. */
const Z_POWER = 0.841621;
/** The smallest lead, as a share of the tasks, that is worth more tasks to find. */
export const SMALLEST_LEAD = 0.1;

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

function wilson(rate: number, size: number): Interval {
  const pull = Z_95 ** 2 / size;
  const spread = Z_95 * Math.sqrt((rate * (1 - rate) + pull / 4) / size);
  const [low, high] = [-spread, spread].map((offset) => (rate + pull / 2 + offset) / (1 + pull)) as [number, number];
  return { low: rate === 0 ? 0 : low, high: rate === 1 ? 1 : high };
}

/**
 * The pass rate and its 95% Wilson interval, from 0 to 1. The sample counts as one trial a task where repeats always
 * agree, and up to one a repeat where they vary as much as tasks do.
 */
export function passRate(scores: Scores): (Interval & { rate: number }) | undefined {
  const tasks = [...scores.values()];
  const tried = sum(tasks.map((task) => task.tried));
  if (tried === 0) return undefined;
  const rate = sum(tasks.map((task) => task.passed)) / tried;
  const squares = sum(tasks.map((task) => (task.passed - rate * task.tried) ** 2));
  const variance = ((squares / tried ** 2) * tasks.length) / (tasks.length - 1);
  const size = (rate * (1 - rate)) / variance;
  return { rate, ...wilson(rate, Number.isNaN(size) ? tasks.length : Math.min(tried, Math.max(tasks.length, size))) };
}

/** The chance of a split at least this uneven, either way, if each side were as likely to win. */
export function signTest(wins: number, losses: number): number {
  const count = wins + losses;
  let logTerm = -count * Math.LN2;
  let tail = 0;
  for (let fewer = 0; fewer <= Math.min(wins, losses); fewer++) {
    tail += Math.exp(logTerm);
    logTerm += Math.log((count - fewer) / (fewer + 1));
  }
  return Math.min(1, 2 * tail);
}

function comparePaired(ours: Scores, theirs: Scores): PairedComparison {
  const tally = { wins: 0, losses: 0, ties: 0 };
  for (const [task, mine] of ours) {
    const other = theirs.get(task);
    if (!other) continue;
    const lead = mine.passed * other.tried - other.passed * mine.tried;
    tally[lead > 0 ? "wins" : lead < 0 ? "losses" : "ties"]++;
  }
  return { ...tally, pValue: signTest(tally.wins, tally.losses) };
}

/** The mean lead in pass rate, with Bonett and Price's interval, which adds one win and one loss. */
function leadOf(ours: Scores, theirs: Scores, couldBeChance: boolean): Pick<Pair, "difference" | "interval"> {
  const leads = [...ours].flatMap(([task, { passed, tried }]) => {
    const other = theirs.get(task);
    return other ? passed / tried - other.passed / other.tried : [];
  });
  if (leads.length === 0) return { difference: null, interval: null };
  const padded = [...leads, 1, -1];
  const mean = sum(padded) / padded.length;
  const spread = (Z_95 * Math.sqrt(sum(padded.map((lead) => (lead - mean) ** 2)))) / padded.length;
  // It must not rule out a tie where the sign test does not.
  const ends = [mean - spread, mean + spread, ...(couldBeChance ? [0] : [])];
  const interval = { low: Math.max(-1, Math.min(...ends)), high: Math.min(1, Math.max(...ends)) };
  return { difference: sum(leads) / leads.length, interval };
}

/** Each contestant after the first, against the first. */
export function differencesFromFirst(contestants: ReadonlyMap<string, Scores>): PairedDifference[] {
  const [[, baseline] = ["", new Map<string, Score>()], ...others] = contestants;
  return others.map(([id, scores]) => {
    const paired = comparePaired(scores, baseline);
    const lead = leadOf(scores, baseline, paired.pValue >= SIGNIFICANCE);
    // Each comparison is one more chance of a fluke.
    return { id, ...paired, ...lead, clear: paired.pValue < SIGNIFICANCE / others.length };
  });
}

/** Holm's correction: the chance of any fluke among all of the tests stays within the level that each is held to. */
export function adjustForMany(pValues: readonly number[]): number[] {
  const adjusted = [...pValues];
  let highest = 0;
  for (const [rank, [index, pValue]] of [...pValues.entries()].sort(([, a], [, b]) => a - b).entries()) {
    highest = Math.max(highest, Math.min(1, pValue * (pValues.length - rank)));
    adjusted[index] = highest;
  }
  return adjusted;
}

/** The z that has `tail` above it, to within 0.0005: Abramowitz and Stegun's 26.2.23. */
function zAbove(tail: number): number {
  const t = Math.sqrt(-2 * Math.log(tail));
  return t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
}

/** How many tasks like these would show their lead. Connor's formula, with a continuity correction as the test is exact. */
export function tasksNeeded({ wins, losses, ties }: Omit<PairedComparison, "pValue">, pairs: number): number {
  const tasks = wins + losses + ties;
  const lead = Math.max(Math.abs(wins - losses) / tasks, SMALLEST_LEAD);
  const untied = Math.max((wins + losses) / tasks, lead);
  const noise = zAbove(SIGNIFICANCE / pairs / 2) * Math.sqrt(untied) + Z_POWER * Math.sqrt(untied - lead ** 2);
  const estimate = ((noise + Math.sqrt(noise ** 2 + 4 * lead)) / (2 * lead)) ** 2;
  // With fewer, even winning every task could be chance.
  const fewest = Math.floor(Math.log2((2 * pairs) / SIGNIFICANCE)) + 1;
  return Math.max(Math.ceil(estimate), fewest);
}

/** Each contestant against every later one. */
function comparePairs(ranked: [string, Scores][]): Pair[] {
  const pairs = ranked.flatMap(([id, ours], place) =>
    ranked
      .slice(place + 1)
      .map(([other, theirs]) => ({ id, other, ours, theirs, paired: comparePaired(ours, theirs) })),
  );
  const adjusted = adjustForMany(pairs.map(({ paired }) => paired.pValue));
  return pairs.map(({ id, other, ours, theirs, paired }, index) => {
    const adjustedPValue = adjusted[index] ?? 1;
    const clear = adjustedPValue < SIGNIFICANCE;
    const lead = leadOf(ours, theirs, !clear);
    const needed = clear || lead.difference === null ? null : tasksNeeded(paired, pairs.length);
    return { id, other, ...paired, adjustedPValue, ...lead, clear, tasksNeeded: needed };
  });
}

export function findWinner(contestants: ReadonlyMap<string, Scores>): Comparison | undefined {
  const rateOf = (scores: Scores): number => passRate(scores)?.rate ?? -1;
  const ranked = [...contestants].sort(([, a], [, b]) => rateOf(b) - rateOf(a));
  const [first] = ranked;
  if (!first || ranked.length === 1 || first[1].size === 0) return undefined;
  const [leader] = first;
  const pairs = comparePairs(ranked);
  const own = pairs.filter(({ id }) => id === leader);
  const against = own.map(({ other, wins, losses, ties, pValue }) => ({ id: other, wins, losses, ties, pValue }));
  const beatsAll = own.every(({ wins, losses, clear }) => clear && wins > losses);
  return { leader, winner: beatsAll ? leader : null, against, pairs };
}

export function median(values: readonly number[]): number | null {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1);
  return middle.length > 0 ? sum(middle) / middle.length : null;
}
