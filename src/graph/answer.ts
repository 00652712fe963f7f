// Reading an agent's answer as data.

import { type OutputUnit, type Schema, Validator } from "@cfworker/json-schema";
import { tryRead } from "../base/try-read.ts";

const MAX_NESTING = 100;
const MAX_PROBLEMS = 20;

export interface FoundJson {
  value: unknown;
  length: number;
}

const parse = (text: string): FoundJson | undefined =>
  tryRead(() => ({ value: JSON.parse(text), length: text.length }));

/** Where the JSON string that opens at `start` ends, or -1. */
function endOfString(text: string, start: number): number {
  for (let at = start + 1; at < text.length && text[at] !== "\n"; at++) {
    if (text[at] === "\\") at++;
    else if (text[at] === '"') return at;
  }
  return -1;
}

/** Where the brackets that open at `start` close, or where the text stops being able to be JSON. */
function scanBrackets(text: string, start: number): { end: number; isClosed: boolean } {
  let depth = 0;
  let at = start;
  for (; at < text.length && depth <= MAX_NESTING; at++) {
    const character = text[at] as string;
    if (character === '"') {
      const end = endOfString(text, at);
      if (end < 0) break;
      at = end;
    } else if (character === "{" || character === "[") depth++;
    else if (character === "}" || character === "]") {
      if (--depth === 0) return { end: at + 1, isClosed: true };
    } else if (!" \t\r\n,:0123456789+-.Etruefalsn".includes(character)) break;
  }
  return { end: at, isClosed: false };
}

/** The last code fence that is JSON and does not claim another language. */
function findFenced(answer: string): FoundJson | undefined {
  let found: FoundJson | undefined;
  let fence: { language: string; lines: string[] } | undefined;
  for (const line of answer.split("\n")) {
    const language = /^(?:```|~~~)[`~]*\s*(\w*)/.exec(line.trimStart())?.[1]?.toLowerCase();
    if (language === undefined) fence?.lines.push(line);
    else if (!fence) fence = { language, lines: [] };
    else {
      if (/^(json[c5]?)?$/.test(fence.language)) found = parse(fence.lines.join("\n").trim()) ?? found;
      fence = undefined;
    }
  }
  return found;
}

/** The last JSON that holds an object; with none, the longest array, as `[1]` is more often a footnote than an answer. */
function findInProse(answer: string): FoundJson | undefined {
  let best: FoundJson | undefined;
  const weight = ({ value, length }: FoundJson): number => {
    const holdsObject = [value].flat().some((item) => typeof item === "object" && Object.keys(item ?? {}).length > 0);
    return holdsObject ? Number.POSITIVE_INFINITY : length;
  };
  let bestWeight = 0;
  const opening = /\{\s*["}]|\[\s*[-\d"[\]{tfn]/g;
  for (let match = opening.exec(answer); match; match = opening.exec(answer)) {
    const { end, isClosed } = scanBrackets(answer, match.index);
    const found = isClosed ? parse(answer.slice(match.index, end)) : undefined;
    // A part of malformed or cut-off JSON is not the answer. Going on from here also keeps the search linear.
    opening.lastIndex = end;
    if (found && weight(found) >= bestWeight) [best, bestWeight] = [found, weight(found)];
  }
  return best;
}

/** The JSON that an agent's answer gives, and how many of its characters that takes. */
export function findJson(answer: string): FoundJson | undefined {
  const whole = parse(answer);
  if (whole) return whole;
  const fenced = findFenced(answer);
  return typeof fenced?.value === "object" ? fenced : (findInProse(answer) ?? fenced);
}

/** Prose that merely quotes some JSON stays prose, unless the graph wants to read into it. */
export const resultIn = (answer: string, isWanted: boolean, found = findJson(answer)): unknown =>
  found && (isWanted || found.length >= answer.trim().length / 2) ? found.value : answer;

/** These only say that something inside them is wrong, which has its own line. */
const WRAPPERS = new Set(["properties", "items", "prefixItems", "allOf", "$ref", "false"]);

function sentence({ instanceLocation, error }: OutputUnit): string {
  const place = decodeURI(instanceLocation.slice(1));
  return `${place ? `At ${place}` : "In the answer"}: ${error.replace(/^Instance\b/, "the value")}`;
}

/** How `value` differs from a JSON Schema, in sentences that an agent can act on. */
export function schemaProblems(schema: Record<string, unknown>, value: unknown): string[] {
  if (value === undefined) return ["The answer holds no JSON."];
  // The validator writes on the schema, and finds inherited keys such as `constructor` in an ordinary object.
  const plain = JSON.parse(JSON.stringify(value), (_key, part) =>
    typeof part === "object" && part && !Array.isArray(part) ? Object.setPrototypeOf(part, null) : part,
  );
  const { errors } = new Validator(structuredClone(schema) as Schema, "2020-12", false).validate(plain);
  const specific = errors.filter(({ keyword }) => !WRAPPERS.has(keyword));
  return [...new Set((specific.length > 0 ? specific : errors).map(sentence))].slice(0, MAX_PROBLEMS);
}
