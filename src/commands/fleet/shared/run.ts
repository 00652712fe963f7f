// Starting a fleet's run, and what its command prints.
import { type FleetEvent, type FleetRunSpec, failureOfAgents, reportOf } from "../../../api/fleet-run.ts";
import type { CommonEvent, Run, StartRunInput } from "../../../api/run.ts";
import { TangleError } from "../../../base/errors.ts";
import type { Outcome } from "../../../cli/command.ts";
import { EXIT } from "../../../cli/errors.ts";
import { status } from "../../../cli/progress.ts";
import { runText } from "../../../cli/views/fleet.ts";
import type { Client } from "../../../client/client.ts";
import type { FleetWatcher } from "../../../client/create-fleet.ts";
import { isHosted } from "../../../client/hosted/fit.ts";
import { runFleetOnHostedService } from "../../../client/hosted/fleet-run.ts";
import { startRun } from "../../../client/runs.ts";
import { detachedOutcome, failureOf, runFailure } from "../../shared/run.ts";

export async function runFleet(
  client: Client,
  request: StartRunInput & { spec: FleetRunSpec },
  show: FleetWatcher,
): Promise<Outcome> {
  const { signal } = client;
  const events: (FleetEvent | CommonEvent)[] = [];
  const onEvent: FleetWatcher = (event) => {
    events.push(event);
    show(event);
  };
  let run: Run | undefined;
  try {
    if (await isHosted(client)) await runFleetOnHostedService(client, request, onEvent);
    else run = await startRun<FleetEvent>(client, request, { onStart: (started) => (run = started), onEvent });
  } catch (thrown) {
    if (run && thrown instanceof TangleError) return runFailure(run.id, thrown);
    throw thrown;
  }
  if (run && request.detach) return detachedOutcome(run);

  const report = reportOf(request.spec, events);
  const { fleetId, results, deleted } = report;
  const runsFailure = run && failureOf(run);
  if (run && runsFailure && results.length < request.spec.machines.flat().length)
    return runFailure(run.id, runsFailure);
  const changed = results.find(({ changes }) => changes);
  if (changed) status.info(`Take an agent's work with: tangle fleet apply ${fleetId} ${changed.agentId}`);
  if (!deleted) status.info(`The fleet is kept. Remove it with: tangle fleet delete ${fleetId}`);
  const failure = signal?.aborted ? TangleError.from(signal.reason) : (runsFailure ?? failureOfAgents(results));
  return { data: { runId: run?.id, ...report }, text: runText(report), failure, exitCode: failure && EXIT.failure };
}
