// A GPU's lease. The pool stops a sandbox when its lease ends, and it then starts without the GPU.
import type { GpuLease, LeaseTerms } from "../../api/gpu.ts";
import type { Resources } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { readConfig } from "../../formats/config-file.ts";
import type { LeaseRecord, SandboxRecord } from "../store/store.ts";

const HOUR_MS = 3600_000;

/** With Tangle's name for a GPU's memory turned into ours. */
export function withMemoryGB({ accelerator, ...resources }: Resources): Resources {
  if (!accelerator) return resources;
  const { vramGb, memoryGB = vramGb, ...rest } = accelerator;
  return { ...resources, accelerator: { ...rest, ...(memoryGB && { memoryGB }) } };
}

export async function newLease(
  home: string,
  runtime: string,
  { accelerator = {} }: Resources,
  terms: LeaseTerms,
): Promise<LeaseRecord> {
  const { maxLifetimeSeconds = Number.POSITIVE_INFINITY, maxSpendUsd, idleTimeoutSeconds, provider = runtime } = terms;
  if (provider !== runtime) {
    const cause = `GPUs come only from the sandbox's own runtime, ${runtime}`;
    throw new TangleError("UNSUPPORTED", `There is no GPU provider ${provider}`, { cause });
  }
  const rate = (await readConfig(home)).computeRates?.acceleratorHour;
  if (rate === undefined && maxSpendUsd && !terms.maxLifetimeSeconds) {
    throw new TangleError("PRICE_UNKNOWN", "A GPU's spend limit needs its price, or nothing would end the lease", {
      nextStep: "Set computeRates.acceleratorHour in config.json, or give the lease a lifetime.",
    });
  }
  const hourlyUsd = rate === undefined ? null : rate * (accelerator.count ?? 1);
  const ms = Math.min(
    maxLifetimeSeconds * 1000,
    maxSpendUsd && hourlyUsd ? (maxSpendUsd / hourlyUsd) * HOUR_MS : Number.POSITIVE_INFINITY,
  );
  const createdAt = Date.now();
  const endsAt = Number.isFinite(ms) ? createdAt + Math.floor(ms) : undefined;
  return { id: newId("gpu"), accelerator, createdAt, endsAt, idleTimeoutSeconds, hourlyUsd };
}

const isActive = ({ endsAt = Number.POSITIVE_INFINITY }: LeaseRecord): boolean => endsAt > Date.now();

export const activeLease = ({ gpuLeases = [] }: SandboxRecord): LeaseRecord | undefined => gpuLeases.find(isActive);

/** The record with its lease ended now, if it was not over, and without the GPU. */
export function withoutGpu({ template, gpuLeases = [] }: SandboxRecord): Pick<SandboxRecord, "template" | "gpuLeases"> {
  const { accelerator, ...resources } = template.resources;
  const ended = gpuLeases.map((lease) => (isActive(lease) ? { ...lease, endsAt: Date.now() } : lease));
  return { template: { ...template, resources }, gpuLeases: ended };
}

export function describeLease(lease: LeaseRecord, provider: string): GpuLease {
  const { id, accelerator, createdAt, endsAt, idleTimeoutSeconds, hourlyUsd } = lease;
  const ms = Math.min(Date.now(), endsAt ?? Date.now()) - createdAt;
  return {
    ...{ id, status: isActive(lease) ? "active" : "ended", provider, accelerator, idleTimeoutSeconds },
    ...{ createdAt: new Date(createdAt).toISOString(), expiresAt: endsAt ? new Date(endsAt).toISOString() : undefined },
    ...{ billedSeconds: Math.ceil(ms / 1000), costUsd: hourlyUsd === null ? null : (hourlyUsd * ms) / HOUR_MS },
  };
}
