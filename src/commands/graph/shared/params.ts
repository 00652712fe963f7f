import type { Flag } from "../../../cli/flags.ts";
import { usageError } from "../../../cli/parse-flags.ts";

export const PARAM_FLAG = {
  type: "string",
  value: "key=value",
  repeatable: true,
  format: { pattern: /^[^=]+=/, expected: "key=value" },
  description: "Set one of the graph's parameters",
} as const satisfies Flag;

/** A gate that is named several times gets its answers in that order, one for each visit. */
export function splitParams(pairs: readonly string[]): {
  params: Record<string, string>;
  answers: { gate: string; choice: string }[];
} {
  const params = new Map<string, string>();
  const answers = [];
  for (const pair of pairs) {
    const [key, value] = [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)];
    if (key.startsWith("gate.")) answers.push({ gate: key.slice("gate.".length), choice: value });
    else if (params.has(key)) throw usageError(`--param ${key} is given twice`);
    else params.set(key, value);
  }
  return { params: Object.fromEntries(params), answers };
}
