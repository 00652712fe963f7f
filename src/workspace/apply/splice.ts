// The commonest merge, without starting git: a file that is saved many times a second leaves no time for that.

/** The bytes that an edit may have touched. Where lines repeat, that is all the places where it could have been made. */
function touchedSpan(before: Buffer, after: Buffer): { start: number; end: number } {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (tail < shorter && before[before.length - 1 - tail] === after[after.length - 1 - tail]) tail++;
  const tailStart = before.length - tail;
  return { start: Math.min(head, shorter - tail), end: Math.max(tailStart, head + before.length - shorter) };
}

/** Both edits, if all of one lies above all of the other with a whole line between them. */
export function spliceEdits(ancestor: Buffer, ours: Buffer, theirs: Buffer): Buffer | undefined {
  if ([ancestor, ours, theirs].some((text) => text.includes(0))) return undefined;
  const sides = [ours, theirs].map((text) => ({ text, ...touchedSpan(ancestor, text) }));
  const [upper, lower] = sides.sort((a, b) => a.start - b.start);
  if (!upper || !lower) return undefined;
  const between = ancestor.subarray(upper.end, lower.start);
  if (between.indexOf("\n") === between.lastIndexOf("\n")) return undefined;
  const upperEnd = upper.text.length - (ancestor.length - upper.end);
  return Buffer.concat([upper.text.subarray(0, upperEnd), lower.text.subarray(upper.end)]);
}
