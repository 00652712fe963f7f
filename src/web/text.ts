/** Characters that XML forbids or that would hide in a page, and halves of surrogate pairs. */
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\p{Cs}\ufffe\uffff]/gu;

export const printable = (text: string): string =>
  Bun.stripANSI(text).replaceAll("\r\n", "\n").replace(UNPRINTABLE, "\ufffd");

/** Markup that is safe as it stands. */
export class Markup {
  constructor(readonly text: string) {}
}

function escaped(value: unknown): string {
  if (value instanceof Markup) return value.text;
  if (Array.isArray(value)) return value.map(escaped).join("");
  if (value === undefined || value === null || value === false) return "";
  return Bun.escapeHTML(printable(String(value)));
}

/** HTML or XML in which every value is text, unless it was made here too. */
export const markup = (parts: TemplateStringsArray, ...values: unknown[]): Markup =>
  new Markup(parts.map((part, index) => part + escaped(values[index])).join(""));
