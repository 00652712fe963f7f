import type { Fleet, Machine, RecordFleet } from "../api/fleet.ts";
import { FLEET_CONCURRENCY, FLEET_LIMITS } from "../api/fleet-names.ts";
import { checkFleetPolicy } from "../api/fleet-policy.ts";
import type { CreateSandboxInput, ProgressEvent } from "../api/sandbox.ts";
import { mapBounded } from "../base/bounded.ts";
import { TangleError } from "../base/errors.ts";
import { formatCost } from "../base/format.ts";
import { type Client, createClient } from "../client/client.ts";
import { checkFleetFits, getFleet, getKeptDiff, isFleetId, recordFleet } from "../client/fleets.ts";
import { createSandbox, deleteSandbox, listSandboxes } from "../client/sandboxes.ts";

export type PlannedMachine = Pick<Machine, "machineId" | "role"> & { request: CreateSandboxInput };

export interface FleetPlan extends Omit<RecordFleet, "id" | "machines"> {
  id?: string;
  machines: PlannedMachine[];
}

export interface CreateWatcher {
  progress(event: ProgressEvent): void;
  made(count: number, of: number): void;
  warn(message: string): void;
}

/** For what has to finish even after a Ctrl-C. */
export const uninterruptible = ({ target }: Client): Client => createClient(target);

/** Saves making machines in vain. The engine has the last word, as only it knows of every diff that is kept. */
async function checkIdIsFree(client: Client, id: string, agentIds: string[]): Promise<void> {
  const lookUps = [() => getFleet(client, id), ...agentIds.map((agentId) => () => getKeptDiff(client, id, agentId))];
  const found = await mapBounded(lookUps, FLEET_CONCURRENCY, (lookUp: () => Promise<object>) =>
    lookUp().catch(() => undefined),
  );
  if (!found.some(Boolean)) return;
  throw new TangleError("CONFLICT", found[0] ? `There is already a fleet ${id}` : `Fleet ${id} left diffs`, {
    nextStep: "Choose another --fleet-id, or delete that one.",
    fix: `tangle fleet delete ${id} --diffs`,
  });
}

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
  await checkFleetFits(client, { ...plan, id });
  const leftUsd = (parent && (await getFleet(client, parent.fleetId)).spend?.remainingUsd) ?? Number.POSITIVE_INFINITY;
  if ((plan.budget?.maxUsd ?? 0) > leftUsd) {
    throw new TangleError("BUDGET_EXHAUSTED", `Fleet ${parent?.fleetId} has only ${formatCost(leftUsd)} left`, {
      nextStep: "Ask for less, or wait for what its other children leave unspent.",
    });
  }
}

/** Finds them by their mark, since a request that was cut short may have made one all the same. */
async function rollBack(client: Client, creationId: string, { warn }: CreateWatcher): Promise<void> {
  const made = (await listSandboxes(client)).filter(({ metadata }) => metadata?.creationId === creationId);
  await mapBounded(made, FLEET_CONCURRENCY, ({ id }) =>
    deleteSandbox(client, id).catch((thrown) => {
      const { code, summary } = TangleError.from(thrown);
      if (code !== "NOT_FOUND") warn(`Sandbox ${id} is left behind. ${summary}`);
    }),
  );
}

/** Makes every machine and records the fleet. On any failure, or Ctrl-C, there is none of them. */
export async function createFleet(
  client: Client,
  plan: FleetPlan,
  watcher: CreateWatcher,
  agentIds: string[] = [],
): Promise<Fleet> {
  const creationId = crypto.randomUUID();
  const { id = `fleet-${creationId.slice(0, 8)}`, policy } = plan;
  await checkPlan(client, id, plan);
  if (plan.id) await checkIdIsFree(client, id, agentIds);
  const steady = uninterruptible(client);
  const warnings = new Set<string>();
  let count = 0;

  async function make({ machineId, role, request }: PlannedMachine, through: Client): Promise<Machine> {
    client.signal?.throwIfAborted();
    const metadata = { ...request.metadata, fleetId: id, machineId, creationId };
    const lifetimes = [request.maxLifetimeSeconds ?? [], policy?.maxLifetimeSeconds ?? []].flat();
    const maxLifetimeSeconds = lifetimes.length > 0 ? Math.min(...lifetimes) : undefined;
    const onProgress = count === 0 ? watcher.progress : undefined;
    const sandbox = await createSandbox(through, { ...request, metadata, maxLifetimeSeconds }, onProgress);
    for (const warning of sandbox.warnings ?? []) warnings.add(warning);
    watcher.made(++count, plan.machines.length);
    return { machineId, role, sandboxId: sandbox.id };
  }

  try {
    // The first goes alone: it does the slow copying and set-up that the others reuse, so Ctrl-C may cut it short.
    const first = await mapBounded(plan.machines.slice(0, 1), 1, (machine) => make(machine, client));
    const asked = plan.maxConcurrentCreates ?? FLEET_CONCURRENCY;
    const limit = Math.min(asked, policy?.maxConcurrentCreates ?? asked);
    const others = await mapBounded(plan.machines.slice(1), limit, (machine) => make(machine, steady));
    client.signal?.throwIfAborted();
    for (const warning of warnings) watcher.warn(warning);
    return await recordFleet(steady, { ...plan, id, machines: [...first, ...others] });
  } catch (thrown) {
    await rollBack(steady, creationId, watcher).catch(() => {
      if (count > 0) watcher.warn("Its machines could not be removed. Find them with: tangle sandbox list");
    });
    throw thrown;
  }
}
