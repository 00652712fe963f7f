// The flags that go with `--verify`.

import type { VerifyRequest } from "../../api/prompt.ts";
import { DEFAULTS } from "../../base/names.ts";
import type { Flags, FlagValues } from "../../cli/flags.ts";
import { MILLISECONDS } from "./flags.ts";

export const VERIFY_FLAGS = {
  verify: {
    type: "string",
    value: "cmd",
    format: { pattern: /\S/, expected: "a command" },
    description: "Succeed only if this command passes on the result",
  },
  verifyTimeout: {
    ...MILLISECONDS,
    default: DEFAULTS.verifyTimeoutMs,
    needs: "verify",
    description: "How long the check may take",
  },
  protect: {
    type: "string",
    value: "glob",
    repeatable: true,
    needs: "verify",
    description: "More files to put back as they were before the check",
  },
  noProtect: {
    type: "boolean",
    needs: "verify",
    description: "Check with the tests, test configuration and package scripts as the agent left them",
  },
} as const satisfies Flags;

export function verifyRequest(flags: FlagValues<typeof VERIFY_FLAGS>): VerifyRequest | undefined {
  const { verify, verifyTimeout, protect, noProtect } = flags;
  return verify ? { command: verify, timeoutMs: verifyTimeout, protect, protectDefaults: !noProtect } : undefined;
}
