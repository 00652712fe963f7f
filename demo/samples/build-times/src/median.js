import ms from "ms";

/** The median of durations such as "45s" and "2m", in the same notation. */
export function medianDuration(durations) {
  const sorted = durations.map((duration) => ms(duration)).sort();
  const middle = (sorted.length - 1) / 2;
  return ms((sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2);
}
