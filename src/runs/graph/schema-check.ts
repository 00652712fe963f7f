// An answer is set against its schema in a process of its own, as a user's `pattern` can take any time at all.

import { TangleError } from "../../base/errors.ts";
import { selfCommand } from "../../base/local-engine.ts";

const LIMIT_SECONDS = 20;

export async function checkAgainstSchema(
  schema: Record<string, unknown>,
  value: unknown,
  signal: AbortSignal,
): Promise<string[]> {
  const child = Bun.spawn(selfCommand("schema"), {
    stdin: new Blob([JSON.stringify({ schema, value })]),
    stderr: "pipe",
    env: {},
    signal,
    timeout: LIMIT_SECONDS * 1000,
    killSignal: "SIGKILL",
  });
  const [problems, said, exitCode] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  signal.throwIfAborted();
  if (exitCode === 0) return JSON.parse(problems);
  throw new TangleError("LIMIT_EXCEEDED", "The answer could not be checked against its `output` schema", {
    cause: child.signalCode ? `that took over ${LIMIT_SECONDS} s, or too much memory` : said.trim().slice(-300),
    nextStep: "Simplify the schema. A `pattern` with one repeat inside another, such as (a+)+, is the usual cause.",
  });
}
