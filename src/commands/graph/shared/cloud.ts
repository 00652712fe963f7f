// Handing a run to a server, and watching it there.

import type { HostRun } from "../../../api/graph/run-api.ts";
import { TangleError } from "../../../base/errors.ts";
import { canAsk } from "../../../cli/ask.ts";
import type { Context, Outcome } from "../../../cli/command.ts";
import { status } from "../../../cli/progress.ts";
import { RunProgress } from "../../../cli/views/graph/progress.ts";
import { type Client, withSignal } from "../../../client/client.ts";
import { hostRun, stopRun } from "../../../client/graph-runs.ts";
import { inspectRun } from "../../../graph/inspect.ts";
import type { GateAnswer, Terms } from "../../../graph/run/entries.ts";
import { followToRest } from "../../../graph/run/follow.ts";
import { type LoadedRun, loadRun } from "../../../graph/run/load.ts";
import type { Watcher } from "../../../graph/run/runner.ts";
import { verdictOf } from "../../../graph/run/verdict.ts";
import { taskFor } from "../../../graph/steps/files.ts";
import { runFailure, runOutcome, watcherFor } from "./drive.ts";

async function askWaitingGate(
  { state }: LoadedRun,
  { ask }: Watcher,
  signal: AbortSignal,
): Promise<GateAnswer | undefined> {
  const {
    status: standing,
    waiting: [visit],
  } = verdictOf(state, false);
  if (!ask || standing !== "waiting" || !visit) return undefined;
  const conflicts = state.effortOf(visit.id).merged?.conflicts ?? [];
  const input = { changesId: state.inputOf(visit) as string, conflicts };
  return { gate: visit.id, ...(await ask({ gate: visit.node, visit, task: taskFor(visit, input), ...input }, signal)) };
}

export async function hostInView(
  client: Client,
  runId: string,
  { terms, detach }: { terms: Terms; detach?: boolean },
  { globals, signal }: Context,
): Promise<Outcome> {
  using progress = new RunProgress();
  const steady = withSignal(client, undefined);
  const watcher = watcherFor(client, progress, !globals.json && canAsk());
  status.info(`Run ${runId}, on the server. It goes on if this command is killed; Ctrl-C stops it`);
  try {
    const run = await loadRun(steady, runId);
    await hostRun(steady, runId, terms as HostRun);
    if (detach) return { data: { ok: true, runId, status: "running" }, text: `tangle graph inspect ${runId}` };
    for (;;) {
      await followToRest(client, run, {
        onEntry: (entry) => watcher.onEntry?.(run.state, entry),
        onLost: () => progress.say("warn", "The server is out of reach; waiting for it"),
      });
      const answer = await askWaitingGate(run, watcher, signal);
      if (!answer) break;
      await hostRun(steady, runId, { answers: [answer] });
    }
  } catch (thrown) {
    if (!signal.aborted) return runFailure(runId, TangleError.from(thrown));
    await stopRun(steady, runId);
  }
  return runOutcome(await inspectRun(steady, runId));
}
