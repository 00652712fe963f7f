// JSON.parse does not say where it failed, so a text that it refused is walked again here.

const SPACE = /[ \t\r\n]*/y;
const STRING = /"[ !#-[\]-\uffff]*(?:\\(?:["\\/bfnrt]|u[\da-fA-F]{4})[ !#-[\]-\uffff]*)*"/y;
const LITERAL = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;

export interface JsonFault {
  offset: number;
  expected: string;
}

/** The first place where `text` stops being JSON. */
export function findJsonFault(text: string): JsonFault | undefined {
  let offset = 0;
  const closers: string[] = [];
  const skip = (pattern: RegExp): boolean => {
    pattern.lastIndex = offset;
    if (!pattern.test(text)) return false;
    offset = pattern.lastIndex;
    return true;
  };
  const take = (token: RegExp | string): boolean => {
    skip(SPACE);
    if (typeof token !== "string") return skip(token);
    if (text[offset] !== token) return false;
    offset++;
    return true;
  };

  for (;;) {
    if (closers.at(-1) === "}") {
      if (!take(STRING)) return { offset, expected: "a key in double quotes" };
      if (!take(":")) return { offset, expected: '":"' };
    }
    const closer = take("{") ? "}" : take("[") ? "]" : undefined;
    if (closer && !take(closer)) {
      closers.push(closer);
      continue;
    }
    if (!closer && !take(STRING) && !take(LITERAL)) return { offset, expected: "a value" };
    while (closers.length > 0 && take(closers.at(-1) as string)) closers.pop();
    if (closers.length === 0) return take(/$/y) ? undefined : { offset, expected: "the end of the file" };
    if (!take(",")) return { offset, expected: `"," or "${closers.at(-1)}"` };
  }
}

/** What to do about the slips that people often make. */
export function adviceOn(text: string, { offset }: JsonFault): string | undefined {
  const [before, after] = [text.slice(0, offset).trimEnd(), text.slice(offset)];
  if (text.trim() === "") return "The file is empty.";
  if (after.startsWith("```")) return "Remove the Markdown fence around it.";
  if (/^(\/[/*]|#)/.test(after)) return "Remove the comment: JSON has none.";
  if (before.endsWith(",") && /^[\]}]/.test(after)) return "Remove the comma after the last item.";
}
