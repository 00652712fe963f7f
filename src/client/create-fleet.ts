// Making a fleet as Tangle's API has it: first its sandboxes, then the record of them.
import type { Fleet, Machine, RecordFleet } from "../api/fleet.ts";
import { FLEET_CONCURRENCY, FLEET_LIMITS, isFleetId, newFleetId } from "../api/fleet-names.ts";
import { checkFleetPolicy, checkParentCovers, fleetIdTaken } from "../api/fleet-policy.ts";
import type { FleetEvent } from "../api/fleet-run.ts";
import type { CommonEvent } from "../api/run.ts";
import type { CreateSandboxInput } from "../api/sandbox.ts";
import { mapBounded } from "../base/bounded.ts";
import { TangleError } from "../base/errors.ts";
import { call } from "./call.ts";
import { type Client, withSignal } from "./client.ts";
import { fitToHost } from "./hosted/fit.ts";
import { createSandbox, deleteSandbox, listSandboxes } from "./sandboxes.ts";

export type PlannedMachine = Pick<Machine, "machineId" | "role"> & { request: CreateSandboxInput };

export interface FleetPlan extends Omit<RecordFleet, "id" | "machines"> {
  id?: string;
  machines: PlannedMachine[];
}

export type FleetWatcher = (event: FleetEvent | CommonEvent) => void;

export const warning = (message: string): CommonEvent => ({ event: "warning", data: { message } });

/** Saves making machines in vain. The engine has the last word, when the fleet is recorded. */
async function checkPlan(client: Client, id: string, { machines, ...plan }: FleetPlan): Promise<void> {
  const { policy = {}, parent } = plan;
  if (!isFleetId(id)) throw new TangleError("USAGE", `A fleet cannot be named ${id}`);
  if (machines.length > FLEET_LIMITS.machines)
    throw new TangleError("USAGE", `A fleet has at most ${FLEET_LIMITS.machines} machines`);
  if (machines.filter(({ role }) => role === "coordinator").length > 1)
    throw new TangleError("USAGE", "A fleet has at most one coordinator");
  checkFleetPolicy(
    policy,
    machines.map(({ request }) => request),
  );
  // This throws what the hosted service would refuse.
  await fitToHost(client.target, { method: "POST", path: "/v1/fleets", body: { ...plan, id }, signal: client.signal });
  if (parent) {
    const { fleet } = await call(client, "GET /v1/fleets/{id}", { params: { id: parent.fleetId } });
    checkParentCovers(parent.fleetId, fleet.spend, plan.budget);
  }
  if (plan.id && (await call(client, "GET /v1/fleets/{id}", { params: { id } }).catch(() => undefined)))
    throw fleetIdTaken(id, `There is already a fleet ${id}`);
}

/** Finds them by their label, since a request that was cut short may have made one all the same. */
async function rollBack(client: Client, creationId: string, onEvent: FleetWatcher): Promise<void> {
  const made = (await listSandboxes(client)).filter(({ metadata }) => metadata?.creationId === creationId);
  await mapBounded(made, FLEET_CONCURRENCY, ({ id }) =>
    deleteSandbox(client, id).catch((thrown) => {
      const { code, summary } = TangleError.from(thrown);
      if (code !== "NOT_FOUND") onEvent(warning(`Sandbox ${id} is left behind. ${summary}`));
    }),
  );
}

/** Makes every machine and records the fleet. On any failure, or Ctrl-C, there is none of them. */
export async function createFleet(client: Client, plan: FleetPlan, onEvent: FleetWatcher): Promise<Fleet> {
  const creationId = crypto.randomUUID();
  const { id = newFleetId(), policy } = plan;
  await checkPlan(client, id, plan);
  const uninterruptible = withSignal(client, undefined);
  const warnings = new Set<string>();
  let count = 0;

  async function make({ machineId, role, request }: PlannedMachine, through: Client): Promise<Machine> {
    client.signal?.throwIfAborted();
    const metadata = { ...request.metadata, fleetId: id, machineId, creationId };
    const lifetimes = [request.maxLifetimeSeconds ?? [], policy?.maxLifetimeSeconds ?? []].flat();
    const maxLifetimeSeconds = lifetimes.length > 0 ? Math.min(...lifetimes) : undefined;
    const onProgress = count === 0 ? onEvent : undefined;
    const sandbox = await createSandbox(through, { ...request, fleetId: id, metadata, maxLifetimeSeconds }, onProgress);
    for (const message of sandbox.warnings ?? []) warnings.add(message);
    onEvent({ event: "machine.created", data: { count: ++count, of: plan.machines.length } });
    return { machineId, role, sandboxId: sandbox.id };
  }

  try {
    // The first goes alone: it does the slow copying and set-up that the others reuse, so Ctrl-C may cut it short.
    const first = await mapBounded(plan.machines.slice(0, 1), 1, (machine) => make(machine, client));
    const asked = plan.maxConcurrentCreates ?? FLEET_CONCURRENCY;
    const limit = Math.min(asked, policy?.maxConcurrentCreates ?? asked);
    const others = await mapBounded(plan.machines.slice(1), limit, (machine) => make(machine, uninterruptible));
    client.signal?.throwIfAborted();
    for (const message of warnings) onEvent(warning(message));
    const body = { ...plan, id, machines: [...first, ...others] };
    return (await call(uninterruptible, "POST /v1/fleets", { body })).fleet;
  } catch (thrown) {
    await rollBack(uninterruptible, creationId, onEvent).catch(() => {
      if (count > 0) onEvent(warning("Its machines could not be removed. Find them with: tangle sandbox list"));
    });
    throw thrown;
  }
}
