/** Quotes a word for a POSIX shell, leaving plain ones bare so that printed commands stay readable. */
export function shellQuote(word: string): string {
  // A word such as `gate.ship=yes` can stay bare: the dot keeps the shell from reading it as an assignment.
  return /^([\w@%+:,./-]+|\w+\.[\w.-]+=[\w.-]+)$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export const shellJoin = (words: readonly string[]): string => words.map(shellQuote).join(" ");
