export interface Use {
  bytes: number;
  /** How much of that is recent. */
  growth: number;
}

/** A sandbox is not blamed if it grows by less than this share of the fastest one's growth, or of `leastBytes`. */
const CALM_SHARE = 1 / 8;

/** Which sandbox to stop when the machine runs short: the largest of those that are growing fast, if any is. */
export function findCulprit<T>(suspects: T[], useOf: (suspect: T) => Use, leastBytes: number): T | undefined {
  const large = suspects.filter((one) => useOf(one).bytes >= leastBytes);
  const fastest = Math.max(leastBytes, ...large.map((one) => useOf(one).growth));
  const growing = large.filter((one) => useOf(one).growth >= fastest * CALM_SHARE);
  return growing.sort((a, b) => useOf(b).bytes - useOf(a).bytes)[0];
}
