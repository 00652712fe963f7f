import { expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { QuotaPool } from "../../src/engine/remote/quota-pool.ts";
import { describeLease, newLease } from "../../src/engine/sandboxes/gpu.ts";
import { openStore } from "../../src/engine/store/open.ts";
import type { SandboxRecord } from "../../src/engine/store/store.ts";

test("a GPU that is attached under a server's quotas has its lease stored", async () => {
  const home = mkdtempSync(join(tmpdir(), "tangle-quota-"));
  using _removal = { [Symbol.dispose]: () => rmSync(home, { recursive: true }) };
  using store = openStore(home);
  const limits = { serverHome: home, privateHosts: [], maxSandboxes: 4, quotas: { memoryMB: 4096 } };
  const pool = new QuotaPool(home, store, { ...limits, runtimes: ["docker"], environments: [] });
  const template = { runtime: "docker", resources: {}, network: { mode: "public", allowHosts: [] } };
  const record = store.sandboxes.put({ id: "sbx_1", name: "box", template } as unknown as SandboxRecord);
  const resources = { accelerator: { count: 1 } };
  const lease = await newLease(home, "docker", resources, { maxLifetimeSeconds: 60 });

  await pool.changeLimits(record, resources, { gpuLeases: [lease] });

  expect(store.sandboxes.get(record.id)).toMatchObject({ template: { resources }, gpuLeases: [{ id: lease.id }] });
});

test("a GPU with no price has an unknown cost, and a spend limit alone cannot end its lease", async () => {
  const lease = (terms: object) => newLease("/nonexistent", "docker", { accelerator: {} }, terms);
  expect(describeLease(await lease({ maxLifetimeSeconds: 60, maxSpendUsd: 1 }), "docker").costUsd).toBeNull();
  await expect(lease({ maxSpendUsd: 1 })).rejects.toMatchObject({ code: "PRICE_UNKNOWN" });
});
