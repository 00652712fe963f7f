// What the `sandbox gpu` commands share.
import type { GpuLease } from "../../../api/gpu.ts";
import { LIMITS } from "../../../base/names.ts";
import type { Context, Outcome } from "../../../cli/command.ts";
import { type FlagValues, flag } from "../../../cli/flags.ts";
import { formatCost } from "../../../cli/format.ts";
import { call } from "../../../client/call.ts";
import { type Client, withSignal } from "../../../client/client.ts";
import { execAndShow, scriptOf } from "../../shared/exec.ts";
import { RESOURCE_FLAGS, resourcesOf, SECONDS } from "../../shared/flags.ts";

const { acceleratorKind, acceleratorCount, acceleratorMemory } = RESOURCE_FLAGS;

export const LEASE_FLAGS = {
  acceleratorKind,
  acceleratorCount,
  acceleratorMemory,
  maxLifetime: { ...SECONDS, required: true, description: "Take the GPU away after this long" },
  maxSpendUsd: flag.number("usd", [0.0001, 1e6], "Or sooner, once it has cost this much at your computeRates"),
  idleTimeout: { ...SECONDS, description: "Or once the sandbox has been unused for this long" },
  provider: flag.string("name", "Where the GPU comes from, which can only be the sandbox's runtime"),
} as const;

export const LEASE = { description: "A GPU lease's id" } as const;

export function attachGpu(
  client: Client,
  params: { id: string },
  flags: FlagValues<typeof LEASE_FLAGS>,
): Promise<GpuLease> {
  const { maxLifetime: maxLifetimeSeconds, idleTimeout: idleTimeoutSeconds, maxSpendUsd, provider } = flags;
  const body = {
    accelerator: resourcesOf(flags)?.accelerator,
    maxLifetimeSeconds,
    idleTimeoutSeconds,
    maxSpendUsd,
    provider,
  };
  return call(client, "POST /v1/sandboxes/{id}/gpu/leases", { params, body });
}

/** It is sent even after a Ctrl-C. */
export const detachGpu = (client: Client, id: string, leaseId: string): Promise<GpuLease> =>
  call(withSignal(client, undefined), "DELETE /v1/sandboxes/{id}/gpu/leases/{leaseId}", { params: { id, leaseId } });

export const detachedLine = ({ id, billedSeconds, costUsd }: GpuLease): string =>
  `Detached ${id} after ${billedSeconds} s, which cost ${formatCost(costUsd)}`;

export const COMMAND = { description: "The command, as `tangle exec` takes it", rest: "after --" } as const;

/** The lease is its only time limit. */
export async function runOnLease({
  args,
  ...context
}: Context & { args: { box: string; command: string[] }; client: Client }): Promise<Outcome> {
  return execAndShow(context, args.box, { command: scriptOf(args.command), timeout: LIMITS.timeoutMs });
}
