// Taking known secrets out of text.

export const MASK = "[secret]";
/** Masking a shorter value would garble ordinary text. */
const MIN_LENGTH = 4;

/** Each value as it is, as a shell quotes it and as JSON does. Longest first, as one may hold another. */
export function formsOf(values: string[]): string[] {
  const forms = values
    .filter(({ length }) => length >= MIN_LENGTH)
    .flatMap((value) => [value, value.replaceAll("'", `'\\''`), JSON.stringify(value).slice(1, -1)]);
  return [...new Set(forms)].sort((a, b) => b.length - a.length);
}

export const maskForms = (text: string, forms: string[]): string =>
  forms.reduce((masked, form) => masked.replaceAll(form, MASK), text);

/** Splits text that is still arriving into what can be shown, and an end that may be the start of one of `forms`. */
export function holdBack(text: string, forms: string[]): [shown: string, held: string] {
  let cut = Math.max(0, text.length - Math.max(0, ...forms.map(({ length }) => length)));
  while (cut < text.length && !forms.some((form) => form.startsWith(text.slice(cut)))) cut++;
  return [text.slice(0, cut), text.slice(cut)];
}

/** A copy of a JSON value with every string in it changed. */
export const mapTexts = <T extends object>(value: T, change: (text: string) => string): T =>
  JSON.parse(JSON.stringify(value, (_, field) => (typeof field === "string" ? change(field) : field)));
