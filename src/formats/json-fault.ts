// JSON.parse does not say where it failed, so jsonc-parser reads a text that it refused.
import { printParseErrorCode, visit } from "jsonc-parser";

const EXPECTED: Partial<Record<ReturnType<typeof printParseErrorCode>, string>> = {
  PropertyNameExpected: "a key in double quotes",
  ValueExpected: "a value",
  ColonExpected: '":"',
  CommaExpected: '","',
  CloseBraceExpected: '"," or "}"',
  CloseBracketExpected: '"," or "]"',
  EndOfFileExpected: "the end of the file",
  UnexpectedEndOfString: "a closing quote",
  InvalidCharacter: "an escape such as \\t in place of a control character",
  InvalidEscapeCharacter: "an escape such as \\n or \\\\ after the backslash",
  InvalidUnicode: "four hex digits after \\u",
};

export interface JsonFault {
  offset: number;
  expected: string;
}

/** The first place where `text` stops being JSON. There is none to give if it first nests too deeply to read. */
export function findJsonFault(text: string): JsonFault | undefined {
  let fault: JsonFault | undefined;
  function onError(code: number, offset: number): never {
    fault = { offset, expected: EXPECTED[printParseErrorCode(code)] ?? "a value, or a key in double quotes" };
    throw fault;
  }
  try {
    visit(text, { onError }, { disallowComments: true });
  } catch {
    // Throwing is the only way to stop it at the first fault.
  }
  return fault;
}

/** What to do about the slips that people often make. */
export function adviceOn(text: string, { offset }: JsonFault): string | undefined {
  const [before, after] = [text.slice(0, offset).trimEnd(), text.slice(offset)];
  if (text.trim() === "") return "The file is empty.";
  if (after.startsWith("```")) return "Remove the Markdown fence around it.";
  if (/^(\/[/*]|#)/.test(after)) return "Remove the comment: JSON has none.";
  if (before.endsWith(",") && /^[\]}]/.test(after)) return "Remove the comma after the last item.";
}
