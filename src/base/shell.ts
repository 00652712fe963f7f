/** Quotes a word for a POSIX shell, leaving plain ones bare so that printed commands stay readable. */
export function shellQuote(word: string): string {
  // Only a name before its = could make a word an assignment.
  return /^([\w@%+:,./-]+|\w+\.[\w.-]+=[\w.-]+)$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export const shellJoin = (words: readonly string[]): string => words.map(shellQuote).join(" ");
