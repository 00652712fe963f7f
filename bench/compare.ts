import type { Row } from "./benchmark.ts";

const WARM_UP_ROUNDS = 2;

export interface Contender {
  name: string;
  run(): Promise<unknown>;
  /** Follows each run, and is not timed. */
  after?(): Promise<unknown>;
}

export interface Timing {
  name: string;
  /** Milliseconds, in rising order. */
  samples: number[];
}

/** Times each once a round, in an order that rotates, so that a busy spell falls on all alike. */
export async function interleave<const All extends Contender[]>(
  rounds: number,
  contenders: All,
  warmUps = WARM_UP_ROUNDS,
) {
  const timed = contenders.map((contender) => ({ ...contender, samples: [] as number[] }));
  for (let round = -warmUps; round < rounds; round++) {
    const first = round % timed.length;
    for (const { run, after, samples } of [...timed.slice(first), ...timed.slice(0, first)]) {
      const startedAt = performance.now();
      await run();
      if (round >= 0) samples.push(performance.now() - startedAt);
      await after?.();
    }
  }
  const timings = timed.map(({ name, samples }) => ({ name, samples: samples.sort((a, b) => a - b) }));
  return timings as { [Index in keyof All]: Timing };
}

const quantile = ({ samples }: Timing, share: number) => samples[Math.round((samples.length - 1) * share)] as number;
const median = (timing: Timing) => quantile(timing, 0.5);

function describe(timing: Timing): string {
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => quantile(timing, share)) as [number, number, number];
  const digits = middle < 100 ? 1 : 0;
  return `${middle.toFixed(digits)} ms (${low.toFixed(digits)}-${high.toFixed(digits)})`;
}

function rowOf(ours: Timing, theirs: Timing, result: string, target: Row["target"]): Row {
  return { what: ours.name, ours: describe(ours), against: `${theirs.name}: ${describe(theirs)}`, result, target };
}

export function atMostTimes(limit: number, ours: Timing, theirs: Timing): Row {
  const ratio = median(ours) / median(theirs);
  return rowOf(ours, theirs, `${ratio.toFixed(2)}×`, { text: `≤ ${limit}×`, met: ratio <= limit });
}

export function atLeastTimesFaster(limit: number, ours: Timing, theirs: Timing): Row {
  const ratio = median(theirs) / median(ours);
  return rowOf(ours, theirs, `${ratio.toFixed(1)}× faster`, { text: `≥ ${limit}×`, met: ratio >= limit });
}
