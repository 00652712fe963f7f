/** Divides whole cents in proportion to the weights. */
export function allocate(cents, weights) {
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  if (total <= 0) throw new RangeError("Somebody has to pay");
  return weights.map((weight) => Math.round((cents * weight) / total));
}
