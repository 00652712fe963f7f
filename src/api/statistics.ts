// Comparing agents on a set of tasks. Repeats of one task are alike, so the task is the unit of evidence.
import type { Comparison, Interval, PairedComparison, PairedDifference } from "./batch/result.ts";

export interface Score {
  passed: number;
  tried: number;
}

/** Scores by task id. */
export type Scores = ReadonlyMap<string, Score>;

const Z_95 = 1.959964;
const SIGNIFICANCE = 0.05;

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

/** Bonett and Price's interval, which adds one win and one loss. It is widened to 0 where the sign test cannot tell. */
function leadInterval(leads: number[], { pValue }: PairedComparison): Interval {
  const padded = [...leads, 1, -1];
  const mean = sum(padded) / padded.length;
  const spread = (Z_95 * Math.sqrt(sum(padded.map((lead) => (lead - mean) ** 2)))) / padded.length;
  const ends = [mean - spread, mean + spread, ...(pValue < SIGNIFICANCE ? [] : [0])];
  return { low: Math.max(-1, Math.min(...ends)), high: Math.min(1, Math.max(...ends)) };
}

/** Each contestant after the first, against the first. */
export function differencesFromFirst(contestants: ReadonlyMap<string, Scores>): PairedDifference[] {
  const [[, baseline] = ["", new Map<string, Score>()], ...others] = contestants;
  return others.map(([id, scores]) => {
    const leads = [...scores].flatMap(([task, { passed, tried }]) => {
      const other = baseline.get(task);
      return other ? passed / tried - other.passed / other.tried : [];
    });
    const paired = comparePaired(scores, baseline);
    const difference = leads.length > 0 ? sum(leads) / leads.length : null;
    const interval = leads.length > 0 ? leadInterval(leads, paired) : null;
    // Each comparison is one more chance of a fluke.
    return { id, ...paired, difference, interval, clear: paired.pValue < SIGNIFICANCE / others.length };
  });
}

export function findWinner(contestants: ReadonlyMap<string, Scores>): Comparison | undefined {
  const rateOf = (scores: Scores): number => passRate(scores)?.rate ?? -1;
  const [first, ...others] = [...contestants].sort(([, a], [, b]) => rateOf(b) - rateOf(a));
  if (!first || others.length === 0 || first[1].size === 0) return undefined;
  const [leader, scores] = first;
  const against = others.map(([id, theirs]) => ({ id, ...comparePaired(scores, theirs) }));
  // Any of them could have come out on top by luck, and the two-sided test allows for only two.
  const threshold = (SIGNIFICANCE * 2) / contestants.size;
  const clear = against.every(({ wins, losses, pValue }) => wins > losses && pValue < threshold);
  return { leader, winner: clear ? leader : null, against };
}

export function median(values: readonly number[]): number | null {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1);
  return middle.length > 0 ? sum(middle) / middle.length : null;
}
