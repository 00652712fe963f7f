// Recognises a secret's text in another file.
import { secretValuesIn } from "./credentials.ts";

/** Shorter lines and values turn up by chance. */
const MIN_CHARS = 8;

const longLinesOf = (text: string): Set<string> =>
  new Set(
    text
      .split("\n")
      .map((line) => line.trim())
      .filter((line) => line.length >= MIN_CHARS),
  );

export const isDistinctive = (value: string): boolean => value.length >= MIN_CHARS && /[^a-z]/.test(value);

/** A test for what a text gives away of the secrets: their passwords and tokens, and that share of their lines. */
export function disclosuresOf(secrets: readonly string[], share: number): (text: string) => string[] {
  const values = secrets.flatMap(secretValuesIn).filter(isDistinctive);
  const linesOfSecrets = secrets.map(longLinesOf);
  return (text) => {
    const lines = longLinesOf(text);
    const copied = linesOfSecrets.flatMap((secret) => {
      const shared = secret.intersection(lines);
      return shared.size >= secret.size * share ? [...shared] : [];
    });
    return [...copied, ...values.filter((value) => text.includes(value))];
  };
}
