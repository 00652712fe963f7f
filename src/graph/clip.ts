/** Keeps the start and the end of a long text. */
export function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  const kept = `${text.slice(0, length / 2)}\n[${text.length - length} characters left out]\n${text.slice(-length / 2)}`;
  return kept.toWellFormed();
}
