// The flags that go with `--verify`.

import type { VerifyRequest } from "../../api/prompt.ts";
import { DEFAULTS } from "../../base/names.ts";
import { type Flags, type FlagValues, flag } from "../../cli/flags.ts";
import { MILLISECONDS } from "./flags.ts";

export const VERIFY_FLAGS = {
  verify: flag.string("cmd", "Succeed only if this command passes on the result", {
    format: { pattern: /\S/, expected: "a command" },
  }),
  verifyTimeout: {
    ...MILLISECONDS,
    default: DEFAULTS.verifyTimeoutMs,
    needs: "verify",
    description: "How long the check may take",
  },
  protect: flag.string("glob", "More files to put back as they were before the check", {
    repeatable: true,
    needs: "verify",
  }),
  noProtect: flag.boolean("Check with the tests, test configuration and package scripts as the agent left them", {
    needs: "verify",
  }),
} as const satisfies Flags;

export function verifyRequest(flags: FlagValues<typeof VERIFY_FLAGS>): VerifyRequest | undefined {
  const { verify, verifyTimeout, protect, noProtect } = flags;
  return verify ? { command: verify, timeoutMs: verifyTimeout, protect, protectDefaults: !noProtect } : undefined;
}
