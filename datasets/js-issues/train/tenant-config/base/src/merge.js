const isPlain = (value) => value?.constructor === Object;

/** Objects are merged at every depth. Anything else, arrays included, is replaced. */
export function merge(base, overrides) {
  const merged = { ...base };
  for (const [key, value] of Object.entries(overrides)) {
    if (isPlain(value) && isPlain(merged[key])) Object.assign(merged[key], merge(merged[key], value));
    else merged[key] = value;
  }
  return merged;
}
