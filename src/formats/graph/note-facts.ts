// The facts that the words of a continuation's note may name, as in `{failed}`.

export const NOTE_FACTS = [
  "composite",
  "threshold",
  "failed",
  "total",
  "reads",
  "owed",
  "settled",
  "delivered",
  "continuation",
] as const;

export type NoteFacts = Record<(typeof NOTE_FACTS)[number], string | number>;

const FACT = /\{([a-zA-Z]+)\}/g;

export const unknownFactIn = (text: string): string | undefined =>
  [...text.matchAll(FACT)].map(([, name]) => name).find((name) => !NOTE_FACTS.some((fact) => fact === name));

export const fillFacts = (text: string, facts: NoteFacts): string =>
  text.replace(FACT, (_, name: keyof NoteFacts) => String(facts[name]));
