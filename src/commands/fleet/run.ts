import { FLEET_LIMITS } from "../../api/fleet-names.ts";
import { type FleetEvent, type FleetRunSpec, failureOfAgents, reportOf } from "../../api/fleet-run.ts";
import type { CommonEvent, Run, StartRunInput } from "../../api/run.ts";
import { TangleError } from "../../base/errors.ts";
import { DEFAULTS } from "../../base/names.ts";
import { promptText } from "../../cli/ask.ts";
import type { Outcome } from "../../cli/command.ts";
import { EXIT } from "../../cli/errors.ts";
import { flag, usageError } from "../../cli/flags.ts";
import { noteRun } from "../../cli/output.ts";
import { createSpinner, status } from "../../cli/progress.ts";
import { runText } from "../../cli/views/fleet.ts";
import type { Client } from "../../client/client.ts";
import type { FleetWatcher } from "../../client/create-fleet.ts";
import { isHosted } from "../../client/hosted/fit.ts";
import { runFleetOnHostedService } from "../../client/hosted/fleet-run.ts";
import { startRun } from "../../client/runs.ts";
import { clientCommand } from "../shared/command.ts";
import { addDefaults } from "../shared/defaults.ts";
import { BUDGET_FLAGS, budgetOf, harnessFlag, MILLISECONDS, RESOURCE_FLAGS } from "../shared/flags.ts";
import { PROFILE_FLAGS, secretsFor } from "../shared/profile.ts";
import { detachedOutcome, failureOf, LAUNCH_FLAGS, launchOf } from "../shared/run.ts";
import { checkSourceFlags, sourceRequest } from "../shared/source.ts";
import { placeAgents, resolveAgents } from "./shared/agents.ts";
import { readAgentSpecs } from "./shared/files.ts";
import { ID_FLAG, NEW_FLEET_FLAGS, showProgress } from "./shared/flags.ts";

const PLACEMENT = { pattern: /^(auto|dedicated|[1-9]\d*)$/, expected: "auto, dedicated or a number of agents" };

const countIn = (value: string): number | undefined => (/^-?[\d.]+$/.test(value) ? Number(value) : undefined);

async function runFleet(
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
  if (await isHosted(client)) await runFleetOnHostedService(client, request, onEvent);
  else run = await startRun<FleetEvent>(client, request, { onStart: noteRun, onEvent });
  if (run && request.detach) return detachedOutcome(run);

  const report = reportOf(request.spec, events);
  const { fleetId, results, deleted } = report;
  const runsFailure = run && failureOf(run);
  if (runsFailure && results.length < request.spec.machines.flat().length) throw runsFailure;
  const changed = results.find(({ changes }) => changes);
  if (changed) status.info(`Take an agent's work with: tangle fleet apply ${fleetId} ${changed.agentId}`);
  if (!deleted) status.info(`The fleet is kept. Remove it with: tangle fleet delete ${fleetId}`);
  const failure = signal?.aborted ? TangleError.from(signal.reason) : (runsFailure ?? failureOfAgents(results));
  return { data: { runId: run?.id, ...report }, text: runText(report), failure, exitCode: failure && EXIT.failure };
}

export default clientCommand({
  details: [
    "The fleet is deleted however the run ends, unless you give `--keep`. Exits 1 unless every agent completes. `--json` prints `{runId, fleetId, createMs, sandboxes, results, spend, deleted}`.",
    "With `--from`, each agent has a sandbox of its own, and its diff is a result of the run, which `fleet diff` and `fleet apply` also find.",
  ],
  args: { prompt: { description: "The task of every agent that has none of its own; - reads stdin", optional: true } },
  flags: {
    agents: flag.string("n|file", "How many agents, or a JSON file that lists them", { required: true }),
    placement: flag.string(
      "mode",
      "auto packs agents by memory, dedicated gives each a sandbox, and a number is how many share one",
      { default: "auto", format: PLACEMENT },
    ),
    model: flag.string("id", "Every agent's model. They run on opencode, unless --harness says otherwise"),
    harness: harnessFlag("name", "Every agent's harness"),
    secret: PROFILE_FLAGS.secret,
    ...NEW_FLEET_FLAGS,
    ...RESOURCE_FLAGS,
    ...BUDGET_FLAGS,
    timeout: { ...MILLISECONDS, default: DEFAULTS.promptTimeoutMs, description: "How long each agent's turn may take" },
    parentFleet: { ...ID_FLAG, description: "Run as a child of this fleet, with a cap taken out of its own" },
    parentAgent: { ...ID_FLAG, needs: "parentFleet", description: "The agent there that this run is for" },
    keep: flag.boolean("Leave the fleet in place afterwards"),
    ...LAUNCH_FLAGS,
  },
  examples: [
    'tangle fleet run "Fix the flaky test" --agents 3 --from . --model claude-sonnet-4-6 --max-spend-usd 5',
    "tangle fleet run --agents agents.json --placement dedicated --keep",
  ],
  defaults: (flags, given) => addDefaults(flags, given),
  check({ args, flags }) {
    checkSourceFlags(flags);
    if (flags.from && Number(flags.placement) > 1) {
      throw usageError(`--placement ${flags.placement} cannot be used with --from`, {
        cause: "agents that share a sandbox would be given each other's work as their diff",
      });
    }
    const count = countIn(flags.agents);
    if (count === undefined) return;
    if (!Number.isInteger(count) || count < 1 || count > FLEET_LIMITS.machines)
      throw usageError(`--agents must be a file, or a whole number from 1 to ${FLEET_LIMITS.machines}`);
    if (args.prompt === undefined) throw usageError("A number of --agents needs a prompt");
  },
  async run({ args, flags, client, signal }) {
    const { model, runtime, keep, parentFleet, parentAgent: agentId } = flags;
    const count = countIn(flags.agents);
    const specs = count ? Array.from({ length: count }, () => ({})) : await readAgentSpecs(flags.agents);
    const prompt = args.prompt === undefined ? undefined : await promptText(args.prompt, signal);
    const harness = flags.harness ?? (model ? "opencode" : undefined);
    const defaults = { origin: flags.agents, prompt, harness, model, runtime };
    const agents = await resolveAgents(client, specs, defaults, { signal, warn: status.warn });
    let secrets: Record<string, string> | undefined;
    for (const profile of new Set(agents.map((agent) => agent.backend.profile)))
      secrets = await secretsFor(profile, flags.secret);
    const placement =
      flags.from || flags.placement === "dedicated" ? "dedicated" : (countIn(flags.placement) ?? "auto");

    const spec = {
      fleetId: flags.fleetId,
      ...placeAgents(agents, placement, flags.memory),
      budget: budgetOf(flags),
      parent: parentFleet ? { fleetId: parentFleet, agentId } : undefined,
      timeoutMs: flags.timeout,
      keep,
    };
    const sandbox = { ...sourceRequest(flags), secretNames: flags.secret };
    const launch = await launchOf(client, flags, sandbox.source?.path);
    using spinner = createSpinner();
    return await runFleet(client, { kind: "fleet", spec, sandbox, secrets, ...launch }, showProgress(spinner));
  },
});
