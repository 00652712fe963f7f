// Markup for the offline pages and the dashboard alike, so it uses nothing of Bun's.

/** A terminal's colours, cursor moves, titles and links. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const ANSI = /\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[ -/]*[0-~])/g;
const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;" };
/** Characters that XML forbids or that would hide in a page, and halves of surrogate pairs. */
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\p{Cs}\ufffe\uffff]/gu;

export const printable = (text: string): string =>
  text.replace(ANSI, "").replaceAll("\r\n", "\n").replace(UNPRINTABLE, "\ufffd");

/** Markup that is safe as it stands. */
export class Markup {
  constructor(readonly text: string) {}
}

function escaped(value: unknown): string {
  if (value instanceof Markup) return value.text;
  if (Array.isArray(value)) return value.map(escaped).join("");
  if (value === undefined || value === null || value === false) return "";
  return printable(String(value)).replace(/[&<>"']/g, (special) => ENTITIES[special] as string);
}

/** HTML or XML in which every value is text, unless it was made here too. */
export const markup = (parts: TemplateStringsArray, ...values: unknown[]): Markup =>
  new Markup(parts.map((part, index) => part + escaped(values[index])).join(""));
