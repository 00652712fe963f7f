import { TangleError } from "../base/errors.ts";

/** The largest batch has about 500,000. */
const MAX_VALUES = 1_000_000;
const QUOTE = '"'.charCodeAt(0);
const BACKSLASH = "\\".charCodeAt(0);
const COMMA = ",".charCodeAt(0);
const BRACKET = "[".charCodeAt(0);
const BRACE = "{".charCodeAt(0);

/**
 * Returns a check for each chunk of one JSON text, which throws once the text holds too many values.
 * Parsed, a value can take thirty times its bytes, so a limit on bytes alone does not bound memory.
 */
export function limitJsonValues(): (chunk: Uint8Array) => void {
  let values = 0;
  let inString = false;
  let escaped = false;
  return (chunk) => {
    // Most of a large body is the inside of one string.
    if (inString && !escaped && !chunk.includes(QUOTE) && chunk.at(-1) !== BACKSLASH) return;
    for (let index = 0; index < chunk.length; index++) {
      const byte = chunk[index];
      if (escaped) escaped = false;
      else if (byte === QUOTE) inString = !inString;
      else if (inString) escaped = byte === BACKSLASH;
      else if (byte === COMMA || byte === BRACKET || byte === BRACE) values++;
    }
    if (values <= MAX_VALUES) return;
    throw new TangleError("LIMIT_EXCEEDED", "The request is too large", {
      cause: "its JSON holds over a million values",
      nextStep: "Send it in parts.",
    });
  };
}
