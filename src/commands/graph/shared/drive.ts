// Taking a run as far as it goes, in front of the user.

import type { GraphReport } from "../../../api/graph/report.ts";
import { TangleError } from "../../../base/errors.ts";
import { canAsk } from "../../../cli/ask.ts";
import type { Context, Outcome } from "../../../cli/command.ts";
import { errorDocument } from "../../../cli/errors.ts";
import { status } from "../../../cli/progress.ts";
import { STDOUT, styleFor } from "../../../cli/terminal.ts";
import { RunProgress } from "../../../cli/views/graph/progress.ts";
import { runSummary } from "../../../cli/views/graph/summary.ts";
import type { Client } from "../../../client/client.ts";
import { reportVisit } from "../../../graph/inspect.ts";
import { type Drive, driveRun } from "../../../graph/run/drive.ts";
import type { Watcher } from "../../../graph/run/runner.ts";

export function watcherFor(client: Client, progress: RunProgress, mayAsk: boolean): Watcher {
  let asking: Promise<unknown> = Promise.resolve();
  const ask: Watcher["ask"] = (question, signal) => {
    const answer = asking.then(() =>
      progress.aside(async () => (await import("./gate.ts")).askGate(client, question, signal)),
    );
    asking = answer.catch(() => {});
    return answer;
  };
  return {
    ask: mayAsk ? ask : undefined,
    onNote: ({ id }, line) => progress.say("info", `${id}: ${line}`),
    onUpdate({ id }, { event, data }) {
      if (event === "warning") progress.say("warn", `${id}: ${data.message}`);
      if (event === "tool.called") progress.activity(id, `${data.tool} ${JSON.stringify(data.state.input)}`);
    },
    onEntry(state, entry) {
      const visit = "visit" in entry && state.walk.visits.get(entry.visit);
      if (!visit || entry.type === "drafted") return;
      if (entry.type === "began") progress.began(reportVisit(state, visit, true));
      else if (entry.type === "limited")
        progress.say("warn", `${visit.id} waits for a seat until ${new Date(entry.until).toLocaleString()}`);
      else if (entry.type === "merged") {
        if (entry.conflicts.length > 0)
          progress.say("warn", `${visit.id} has conflicts in ${entry.conflicts.join(", ")}`);
      } else progress.ended(reportVisit(state, visit, true));
      if (entry.type === "interrupted" && entry.error) progress.say("warn", `${visit.id}: ${entry.error.message}`);
    },
  };
}

/** An error's document names the run too, at its top and in the error. */
export function runFailure(runId: string, failure: TangleError): Outcome {
  const document = errorDocument(failure);
  return { data: { ...document, error: { ...document.error, runId }, runId }, failure };
}

export function runOutcome(whole: GraphReport): Outcome {
  const { error, ...report } = whole;
  const { data = { ok: true }, failure } = error ? runFailure(report.runId, TangleError.fromWire(error)) : {};
  return { data: { ...(data as object), ...report }, text: `\n${runSummary(whole, styleFor(STDOUT))}`, failure };
}

export async function driveInView(
  client: Client,
  runId: string,
  drive: Omit<Drive, "watcher">,
  { json }: Context["globals"],
): Promise<Outcome> {
  using progress = new RunProgress();
  status.info(`Run ${runId}`);
  return runOutcome(
    await driveRun(client, runId, { ...drive, watcher: watcherFor(client, progress, !json && canAsk()) }),
  );
}
