// The hosted service has no runs, so there a fleet's run is a fleet, a prompt for each agent, and a deletion.
import { workerId } from "../../api/fleet-names.ts";
import { type Agent, agentResultOf, type FleetRunSpec, promptOf } from "../../api/fleet-run.ts";
import { PromptFold } from "../../api/prompt-fold.ts";
import type { StartRunInput } from "../../api/run.ts";
import { TangleError } from "../../base/errors.ts";
import { callRaw } from "../call.ts";
import type { Client } from "../client.ts";
import { createFleet, type FleetWatcher, warning } from "../create-fleet.ts";
import { runPrompt } from "../prompt.ts";
import { refuseRunFlags } from "./lacking.ts";

export async function runFleetOnHostedService(
  client: Client,
  { spec, sandbox: request = {}, secrets, ...flags }: StartRunInput & { spec: FleetRunSpec },
  onEvent: FleetWatcher,
): Promise<void> {
  refuseRunFlags(flags);
  const { fleetId: id, budget, parent } = spec;
  const began = performance.now();
  const machines = spec.machines.map((_, index) => ({ machineId: workerId(index), request }));
  const fleet = await createFleet(client, { id, budget, parent, machines }, onEvent);
  const sandboxes = fleet.machines.map(({ machineId, sandboxId }, index) => {
    return { machineId, sandboxId, agentIds: spec.machines[index]?.map(({ agentId }) => agentId) ?? [] };
  });
  const fleetId = fleet.id;
  onEvent({ event: "fleet.started", data: { fleetId, createMs: Math.round(performance.now() - began), sandboxes } });

  async function runAgent(agent: Agent, sandboxId: string): Promise<void> {
    const prompt = promptOf(spec, agent);
    const { result: turn } = await runPrompt(client, sandboxId, { ...prompt, secrets }).catch((thrown) =>
      new PromptFold().finish({ sandboxId, durationMs: 0 }, TangleError.from(thrown)),
    );
    for (const message of turn.warnings) onEvent(warning(message));
    onEvent({ event: "agent.finished", data: agentResultOf(agent.agentId, prompt.backend.type, turn) });
  }

  await Promise.all(
    sandboxes.flatMap(({ sandboxId }, index) => spec.machines[index]?.map((agent) => runAgent(agent, sandboxId)) ?? []),
  );
  if (spec.keep) return;
  const deleting = callRaw(client, "DELETE /v1/fleets/{id}", { params: { id: fleetId }, signal: undefined });
  const failure = await deleting.catch(TangleError.from);
  const isLeft = failure instanceof TangleError && failure.code !== "NOT_FOUND";
  onEvent(isLeft ? warning(failure.summary) : { event: "fleet.deleted", data: { fleetId } });
}
