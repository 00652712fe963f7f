// Arguments and flags that several commands take.

import type { Budget } from "../../api/budget.ts";
import type { Backend, Resources } from "../../api/sandbox.ts";
import { CONFIGURED_AGENT, HARNESS_IDS, type HarnessId, LIMITS } from "../../base/names.ts";
import { type Argument, type FlagValues, flag } from "../../cli/flags.ts";

export const BOX = { description: "A sandbox's id or name", completes: "sandboxes" } as const satisfies Argument;

export const FORCE = flag.boolean("Do not ask", { short: "f" });

const DURATION = { type: "duration", value: "duration", min: 1 } as const;

// All take 90s, 20m and 2h. They differ in what a bare number counts, and SPAN refuses one.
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

export const BUDGET_FLAGS = {
  maxTokens: flag.integer(
    "n",
    [1, Number.MAX_SAFE_INTEGER],
    "Stop before using more tokens than this in all; cache reads do not count",
  ),
  maxSpendUsd: flag.number("usd", [0.0001, LIMITS.budgetUsd], "Stop before spending more dollars than this in all"),
};

export function budgetOf({ maxTokens, maxSpendUsd }: FlagValues<typeof BUDGET_FLAGS>): Budget | undefined {
  return maxTokens || maxSpendUsd ? { maxTokens, maxUsd: maxSpendUsd } : undefined;
}

export const LIMIT_FLAGS = {
  cpu: flag.number("cores", [0.01, 1024], "Limit each sandbox's processor use"),
  memory: flag.integer("MB", [64, 2 ** 24], "Limit each sandbox's memory; the default suits the machine"),
  disk: flag.number(
    "GB",
    [0.01, 2 ** 20],
    "Limit what each sandbox writes, /tmp included; the default is half of what is free",
  ),
};

export const RESOURCE_FLAGS = {
  ...LIMIT_FLAGS,
  maxProcesses: flag.integer("n", [32, 2 ** 22], "Limit processes and threads"),
  acceleratorKind: flag.string("kind", "Give it GPUs of this kind, such as nvidia"),
  acceleratorCount: flag.integer("n", [1, 64], "Give it this many GPUs"),
  acceleratorMemory: flag.number("GB", [1, 10_000], "The least memory for each GPU"),
};

export const unlessEmpty = <Fields extends object>(fields: Fields): Fields | undefined =>
  Object.values(fields).some((value) => value !== undefined) ? fields : undefined;

export function resourcesOf(flags: Partial<FlagValues<typeof RESOURCE_FLAGS>>): Resources | undefined {
  const { acceleratorKind: kind, acceleratorCount: count, acceleratorMemory: memoryGB } = flags;
  const accelerator = unlessEmpty({ kind, count, memoryGB });
  return unlessEmpty({
    cpuCores: flags.cpu,
    memoryMB: flags.memory,
    diskGB: flags.disk,
    maxProcesses: flags.maxProcesses,
    accelerator,
  });
}

/** It also takes the agents in the user's config. */
export const harnessFlag = (value: string, description: string) =>
  Object.assign(flag.enum(value, HARNESS_IDS as readonly HarnessId[], description), { others: CONFIGURED_AGENT });

/** Tangle's scripts pass it, and `--no-wait`. */
export const ALWAYS_WAITS = flag.boolean("It returns when the work is done, with this or with --no-wait");

/** Tangle's scripts pass it, to say that the argument is a name. A name is never another sandbox's id. */
export const BY_NAME = flag.boolean("The sandbox is given by its name, which works without this too");
