// Arguments and flags that several commands take.

import type { Backend } from "../../api/sandbox.ts";
import type { HarnessId } from "../../base/names.ts";
import { LIMITS } from "../../base/names.ts";
import { type Argument, flag } from "../../cli/flags.ts";

export const BOX = { description: "A sandbox's id or name", completes: "sandboxes" } as const satisfies Argument;

export const FORCE = flag.boolean("Do not ask", { short: "f" });

const DURATION = { type: "duration", value: "duration", min: 1 } as const;

// All three take 90s, 20m and 2h. They differ in what a bare number counts, and the last refuses one.
export const MILLISECONDS = { ...DURATION, unit: "ms", max: LIMITS.timeoutMs } as const;
export const SECONDS = { ...DURATION, unit: "s", max: Math.floor(LIMITS.timeoutMs / 1000) } as const;
export const SPAN = { ...DURATION, max: 99_999 * 86_400_000 } as const;
export const TIMEOUT = { ...MILLISECONDS, short: "t" } as const;

export const ENV = flag.string("KEY=VALUE", "Set an environment variable", {
  repeatable: true,
  format: { pattern: /^[A-Za-z_]\w*=/, expected: "KEY=VALUE, where KEY is a variable name" },
});

export function envOf(pairs: readonly string[]): Record<string, string> | undefined {
  if (pairs.length === 0) return undefined;
  return Object.fromEntries(pairs.map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]));
}

export function backendOf(
  type: HarnessId | undefined,
  model: string | undefined,
  account?: string,
): Backend | undefined {
  return type || model || account ? { type, account, model: model ? { model } : undefined } : undefined;
}

/** Leaves out the fields whose flags were not given, so that they replace nothing when they are spread. */
export const givenFields = <Fields extends object>(fields: Fields | undefined): Partial<Fields> =>
  Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== undefined)) as Partial<Fields>;
