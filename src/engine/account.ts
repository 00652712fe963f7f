// A user's compute time and quotas, in the shapes of Tangle's `/usage` and `/subscription`.
import type { ComputeUsage, Subscription } from "../api/usage-report.ts";
import { readConfig } from "../formats/config-file.ts";
import { thisMonth } from "./budget/quota.ts";
import type { Engine } from "./engine.ts";
import { isListed } from "./sandboxes/records.ts";
import { gpusOf } from "./store/usage.ts";

/** `since` is in milliseconds since 1970. Unset: the start of this month. */
export async function computeUsage({ store, pool, home }: Engine, since?: number): Promise<ComputeUsage> {
  const { computeRates } = await readConfig(home);
  const month = thisMonth();
  const start = since ?? month.start.getTime();
  const sandboxes = store.sandboxes.all();
  const running = sandboxes.filter(({ id }) => pool.expiry(id));
  let { ms, gpuMs } = store.usage.computeSince(start);
  for (const { id, ranMs = 0, template } of running) {
    const soFar = Math.max(0, Math.min(pool.runtimeMs(id) - ranMs, Date.now() - start));
    ms += soFar;
    gpuMs += soFar * gpusOf(template.resources);
  }
  const rate = gpuMs === 0 ? 0 : computeRates?.acceleratorHour;
  return {
    computeMinutes: ms / 60_000,
    activeSandboxes: running.filter(isListed).length,
    totalSandboxes: sandboxes.filter(isListed).length,
    gpuSeconds: gpuMs / 1000,
    gpuCostUsd: rate === undefined ? null : (rate * gpuMs) / 3_600_000,
    periodStart: new Date(start).toISOString(),
    periodEnd: month.end.toISOString(),
  };
}

export function subscriptionOf({ remote, ledger: { quota } }: Engine): Subscription | null {
  if (!remote) return null;
  const { spendUsd = null, memoryMB = null, diskGB = null } = remote.quotas;
  const balance = quota?.ledger.describe(quota.accountId);
  return {
    plan: "self-hosted",
    status: "active",
    currentPeriodEnd: thisMonth().end.toISOString(),
    limits: {
      maxConcurrentSandboxes: remote.maxRunning,
      maxSpendUsd: spendUsd,
      maxMemoryMB: memoryMB,
      maxDiskGB: diskGB,
    },
    creditsUsedUsd: balance?.spent.usd ?? null,
    creditsAvailableUsd: balance?.free.usd ?? null,
  };
}
