// A GPU of the sandbox's own machine, for a limited time.
import * as v from "valibot";
import { Text } from "../base/validate.ts";
import type { Routes } from "./route.ts";
import { MaybeText, Seconds, wholeNumber } from "./schemas.ts";

export const Accelerator = v.strictObject({
  kind: v.optional(Text),
  count: v.optional(wholeNumber(1, 64)),
  memoryGB: v.optional(v.pipe(v.number(), v.minValue(1))),
  /** Tangle's name for `memoryGB`. */
  vramGb: v.optional(v.pipe(v.number(), v.minValue(1))),
});

export const LeaseTerms = v.object({
  maxLifetimeSeconds: v.optional(Seconds),
  idleTimeoutSeconds: v.optional(Seconds),
  /** At `computeRates.acceleratorHour`. With no rate, a GPU costs nothing. */
  maxSpendUsd: v.optional(v.pipe(v.number(), v.minValue(0.0001))),
  /** The sandbox's runtime is the only one. */
  provider: v.optional(Text),
});
export type LeaseTerms = v.InferOutput<typeof LeaseTerms>;

export const GpuLease = v.object({
  id: v.string(),
  status: v.picklist(["active", "ended"]),
  provider: v.string(),
  accelerator: Accelerator,
  createdAt: v.string(),
  /** When it ends, or ended. */
  expiresAt: MaybeText,
  idleTimeoutSeconds: v.optional(v.number()),
  billedSeconds: v.number(),
  costUsd: v.nullable(v.number()),
});
export type GpuLease = v.InferOutput<typeof GpuLease>;

export const GPU_ROUTES = {
  "POST /v1/sandboxes/{id}/gpu/leases": {
    summary: "Restart a sandbox with GPUs, for a limited time",
    body: v.object({ ...LeaseTerms.entries, accelerator: v.optional(Accelerator, {}) }),
    status: 201,
    reply: GpuLease,
  },
  "GET /v1/sandboxes/{id}/gpu/leases": {
    summary: "List a sandbox's GPU leases",
    reply: v.object({ leases: v.array(GpuLease) }),
  },
  "DELETE /v1/sandboxes/{id}/gpu/leases/{leaseId}": { summary: "Take a sandbox's GPUs away", reply: GpuLease },
  "GET /v1/sandboxes/{id}/gpu/providers": {
    summary: "List where a sandbox can get GPUs",
    reply: v.object({ providers: v.array(v.object({ id: v.string() })) }),
  },
} satisfies Routes;
