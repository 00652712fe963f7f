import { TangleError } from "../base/errors.ts";
import { Ledger, type SpendQuota } from "./budget/ledger.ts";
import type { Engine, Remote } from "./engine.ts";
import { QuotaPool } from "./remote/quota-pool.ts";
import { SandboxPool } from "./sandboxes/pool.ts";
import { openStore } from "./store/open.ts";
import { reconcile } from "./store/reconcile.ts";
import { markInterrupted, TurnRunner } from "./turns/turns.ts";
import { Work } from "./work.ts";

const CANCEL_GRACE_MS = 5000;

/** The caller holds the lock of `home`. */
export function openEngine(home: string, remote?: Remote, quota?: SpendQuota): Engine {
  const store = openStore(home);
  try {
    reconcile(home, store);
    markInterrupted(store);
    store.usage.endOpenCalls();
  } catch (thrown) {
    store.close();
    throw thrown;
  }
  store.startBackups();
  const rules = remote && { ...remote, maxSandboxes: remote.maxRunning };
  const hasQuotas = rules && (rules.quotas.memoryMB || rules.quotas.diskGB);
  const pool = hasQuotas ? new QuotaPool(home, store, rules) : new SandboxPool(home, store, rules);
  return { home, store, pool, ledger: new Ledger(store, quota), turns: new TurnRunner(), work: new Work(), remote };
}

/** Cancels its work and stops its sandboxes, keeping their files. The store stays open. */
export async function haltEngine({ work, pool, remote }: Engine, cause: string): Promise<void> {
  const what = `The ${remote ? "server" : "engine"} was stopped`;
  work.cancel(new TangleError("CANCELLED", what, { cause, details: remote && { serverStopped: true } }));
  // It gets a moment to record how it ended.
  await Promise.race([work.finished(), Bun.sleep(CANCEL_GRACE_MS)]);
  await pool.stopAll(cause);
}
