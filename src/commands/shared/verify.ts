// The flags of a check.

import type { TurnCheck } from "../../api/verification.ts";
import { definedIn } from "../../base/fields.ts";
import { DEFAULTS, LIMITS } from "../../base/names.ts";
import { type Flags, type FlagValues, flag } from "../../cli/flags.ts";
import { MILLISECONDS } from "./flags.ts";

/** How a check judges, wherever its command comes from. */
export const CHECK_TERM_FLAGS = {
  protect: flag.string("glob", "More files to put back as they were before the check", { repeatable: true }),
  noProtect: flag.boolean("Check with the tests, test configuration and package scripts as the agent left them"),
  acceptTests: flag.boolean("Pass work that passes its own version of the tests"),
  allowEmpty: flag.boolean("Pass work that changed no files"),
} as const satisfies Flags;

export const VERIFY_FLAG = flag.string(
  "cmd",
  "Succeed only if this command, and every test that it ran before, passes",
);

export const CHECK_FLAGS = {
  verifyTimeout: { ...MILLISECONDS, default: DEFAULTS.verifyTimeoutMs, description: "How long the check may take" },
  ...CHECK_TERM_FLAGS,
} as const satisfies Flags;

export const RETRIES_FLAG = flag.integer(
  "n",
  [0, LIMITS.retries],
  "Hand a failed check back to the agent, up to this many times",
  { default: 0 },
);

type CheckValues = FlagValues<typeof CHECK_TERM_FLAGS> & { verify?: string; verifyTimeout?: number; retries?: number };

/** Only what was typed, so that the rest of a known check stays as it is. */
export function checkTerms(flags: CheckValues, typed?: ReadonlySet<string>): TurnCheck {
  return definedIn({
    command: flags.verify,
    timeoutMs: typed?.has("verifyTimeout") ? flags.verifyTimeout : undefined,
    protect: flags.protect.length > 0 ? flags.protect : undefined,
    protectDefaults: flags.noProtect ? false : undefined,
    acceptTests: flags.acceptTests || undefined,
    allowEmpty: flags.allowEmpty || undefined,
    retries: flags.retries || undefined,
  });
}
