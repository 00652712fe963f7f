import { truncate } from "../../format.ts";
import { oneLine } from "../../sanitise.ts";

/** Somebody else's text as one safe line of at most `width` columns. */
export const brief = (text: string, width: number): string => truncate(oneLine(text.slice(0, width * 20)), width);

export function wrap(text: string, width: number): string[] {
  if (text === "") return [];
  return Bun.stringWidth(text) <= width ? [text] : Bun.wrapAnsi(text, width, { hard: true }).split("\n");
}
