import { isVerdict, statusOf } from "../../api/batch/names.ts";
import { FLEET_LIMITS } from "../../api/fleet-names.ts";
import type { FleetRun } from "../../api/fleet-run.ts";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { DEFAULTS, HARNESS_IDS } from "../../base/names.ts";
import { command } from "../../cli/command.ts";
import { EXIT } from "../../cli/errors.ts";
import { usageError } from "../../cli/parse-flags.ts";
import { createSpinner, status } from "../../cli/progress.ts";
import { runText } from "../../cli/views/fleet.ts";
import { connect } from "../../client/client.ts";
import { placeAgents } from "../../fleet/placement.ts";
import { BUDGET_FLAGS, budgetOf } from "../shared/budget.ts";
import { MILLISECONDS } from "../shared/flags.ts";
import { PROFILE_FLAGS, secretsFor } from "../shared/profile.ts";
import { promptText } from "../shared/prompt-text.ts";
import { RESOURCE_FLAGS } from "../shared/resources.ts";
import { checkSourceFlags, sourceRequest } from "../shared/source.ts";
import { creationWatcher, ID_FLAG, NEW_FLEET_FLAGS } from "./shared/flags.ts";

const PLACEMENT = { pattern: /^(auto|dedicated|[1-9]\d*)$/, expected: "auto, dedicated or a number of agents" };

const countIn = (value: string): number | undefined => (/^-?[\d.]+$/.test(value) ? Number(value) : undefined);

/** It blames the agents only if one of them failed by itself. */
function failureOf({ results }: FleetRun): TangleError | undefined {
  const short = results.filter((result) => result.status !== "completed");
  if (short.length === 0) return undefined;
  const what = `${short.length} of ${plural(results.length, "agent")} did not complete`;
  const codes = short.map(({ errorCode }) => errorCode ?? "AGENT_FAILED");
  const code = codes.some((code) => isVerdict(statusOf({ code }))) ? "AGENT_FAILED" : (codes[0] as string);
  return TangleError.fromWire({ code, message: what });
}

export default command({
  details: [
    "The fleet is deleted however the run ends, unless you give `--keep`. Exits 1 unless every agent completes. `--json` prints `{fleetId, createMs, sandboxes, results, spend, deleted}`.",
    "With `--from`, each agent has a sandbox of its own, and its diff is kept for `fleet diff` and `fleet apply`.",
  ],
  args: { prompt: { description: "The task of every agent that has none of its own; - reads stdin", optional: true } },
  flags: {
    agents: {
      type: "string",
      value: "n|file",
      required: true,
      description: "How many agents, or a JSON file that lists them",
    },
    placement: {
      type: "string",
      value: "mode",
      default: "auto",
      format: PLACEMENT,
      description: "auto packs agents by memory, dedicated gives each a sandbox, and a number is how many share one",
    },
    model: {
      type: "string",
      value: "id",
      description: "Every agent's model. They run on opencode, unless --harness says otherwise",
    },
    harness: { type: "enum", value: "name", options: HARNESS_IDS, description: "Every agent's harness" },
    secret: PROFILE_FLAGS.secret,
    ...NEW_FLEET_FLAGS,
    ...RESOURCE_FLAGS,
    ...BUDGET_FLAGS,
    timeout: { ...MILLISECONDS, default: DEFAULTS.promptTimeoutMs, description: "How long each agent's turn may take" },
    parentFleet: { ...ID_FLAG, description: "Run as a child of this fleet, with a cap taken out of its own" },
    parentAgent: { ...ID_FLAG, needs: "parentFleet", description: "The agent there that this run is for" },
    keep: { type: "boolean", description: "Leave the fleet in place afterwards" },
  },
  examples: [
    'tangle fleet run "Fix the flaky test" --agents 3 --from . --model claude-sonnet-4-6 --max-spend-usd 5',
    "tangle fleet run --agents agents.json --placement dedicated --keep",
  ],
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
  async run({ args, flags, ...context }) {
    const { signal } = context;
    const { model, runtime, keep, parentFleet, parentAgent: agentId } = flags;
    const [{ readAgentSpecs }, { resolveAgents }, { runFleet }] = await Promise.all([
      import("./shared/files.ts"),
      import("../../fleet/agents.ts"),
      import("../../fleet/run.ts"),
    ]);
    const client = connect(context);
    const count = countIn(flags.agents);
    const specs = count ? Array.from({ length: count }, () => ({})) : await readAgentSpecs(flags.agents);
    const prompt = args.prompt === undefined ? undefined : await promptText(args.prompt, signal);
    const harness = flags.harness ?? (model ? "opencode" : undefined);
    const defaults = { origin: flags.agents, prompt, harness, model, runtime };
    const agents = await resolveAgents(client, specs, defaults, { signal, warn: status.warn });
    let secrets: Record<string, string> | undefined;
    for (const profile of new Set(agents.map((agent) => agent.profile)))
      secrets = await secretsFor(profile, flags.secret);
    const placement =
      flags.from || flags.placement === "dedicated" ? "dedicated" : (countIn(flags.placement) ?? "auto");

    using spinner = createSpinner();
    const run = await runFleet(
      client,
      {
        id: flags.fleetId,
        groups: placeAgents(agents, placement, flags.memory),
        machine: { ...sourceRequest(flags), secretNames: flags.secret },
        budget: budgetOf(flags),
        parent: parentFleet ? { fleetId: parentFleet, agentId } : undefined,
        timeoutMs: flags.timeout,
        secrets,
        keep,
      },
      {
        ...creationWatcher(spinner),
        started({ id, machines }) {
          status.info(`Fleet ${id}: ${plural(agents.length, "agent")} on ${plural(machines.length, "machine")}`);
          spinner.show("Agents are working");
        },
        finished: (result) => status[result.status === "completed" ? "success" : "fail"](result.agentId, result.status),
      },
    );
    const changed = run.results.find(({ changes }) => changes);
    if (changed) status.info(`Take an agent's work with: tangle fleet apply ${run.fleetId} ${changed.agentId}`);
    if (!run.deleted) status.info(`The fleet is kept. Remove it with: tangle fleet delete ${run.fleetId}`);
    const failure = signal.aborted ? TangleError.from(signal.reason) : failureOf(run);
    return { data: run, text: runText(run), failure, exitCode: failure && EXIT.failure };
  },
});
