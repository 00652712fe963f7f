/** Edit distance, where swapping two neighbours counts as one edit. */
function distance(left: string, right: string): number {
  const rows: number[][] = [];
  const at = (i: number, j: number): number => (i < 0 || j < 0 ? Math.max(i, j) + 1 : (rows[i]?.[j] as number));
  for (let i = 0; i < left.length; i++) {
    const row: number[] = [];
    rows.push(row);
    for (let j = 0; j < right.length; j++) {
      const swapped = i > 0 && j > 0 && left[i] === right[j - 1] && left[i - 1] === right[j];
      const replace = at(i - 1, j - 1) + (left[i] === right[j] ? 0 : 1);
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, replace, swapped ? at(i - 2, j - 2) + 1 : replace));
    }
  }
  return at(left.length - 1, right.length - 1);
}

/** The candidate that was most likely meant, if any is near. */
export function closest(typed: string, candidates: readonly string[]): string | undefined {
  const word = typed.toLowerCase().slice(0, 64);
  const allowed = word.length <= 4 ? 1 : 2;
  const [nearest] = candidates
    .map((candidate) => ({ candidate, edits: distance(word, candidate.toLowerCase()) }))
    .filter(({ edits }) => edits <= allowed)
    .sort((left, right) => left.edits - right.edits);
  return nearest?.candidate ?? candidates.find((candidate) => word.length >= 3 && candidate.startsWith(word));
}

export const didYouMean = (suggestion: string | undefined): string | undefined =>
  suggestion && `Did you mean ${suggestion}?`;
