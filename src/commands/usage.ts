import { command } from "../cli/command.ts";
import { durationOf, usageError } from "../cli/parse-flags.ts";
import { status } from "../cli/progress.ts";
import { STDOUT, styleFor } from "../cli/terminal.ts";
import { usageText } from "../cli/views/usage.ts";
import { call } from "../client/call.ts";
import { connect } from "../client/client.ts";

/** A date, or a duration to count back from now. */
function startOf(typed: string): string {
  const isDate = /^\d{4}-\d\d-\d\d/.test(typed);
  const time = isDate ? Date.parse(typed) : Date.now() - durationOf(typed, {});
  if (!Number.isNaN(time)) return new Date(Math.max(0, time)).toISOString();
  throw usageError("Invalid value for --since", {
    cause: `it must be a duration such as 12h or 30d, or a date such as 2026-03-01, not "${typed}"`,
  });
}

export default command({
  details: [
    "It counts every model call of every project, also those of runs and sandboxes that have been deleted. Days are in UTC.",
    "A cost that is unknown, as on a subscription, is `null` in `--json`, and `knownCostUsd` has the part that is known.",
  ],
  flags: {
    since: {
      type: "string",
      value: "when",
      description: "Only calls since this date, or in the last 12h, 30d and so on",
    },
  },
  examples: ["tangle usage", "tangle usage --since 7d", "tangle usage --since 2026-03-01 --json"],
  async run({ flags, ...context }) {
    const since = flags.since === undefined ? undefined : startOf(flags.since);
    const report = await call(connect(context), "GET /v1/usage", { query: { since } });
    const data = { since: since ?? null, ...report };
    if (report.calls > 0) return { data, text: usageText(report, styleFor(STDOUT)) };
    status.info(since ? `No model calls since ${since}` : "No model calls yet");
    return { data };
  },
});
