import type { EgressPolicy } from "../../api/egress-policy.ts";
import { driverFor } from "../../drivers/registry.ts";
import type { Context } from "../engine.ts";
import { admitSandbox } from "../remote/guards.ts";
import type { SandboxRecord } from "../store/store.ts";
import { networkOf } from "./network.ts";
import { findSandbox } from "./records.ts";

/** Replaces a sandbox's network limit: in the store first, so that no later start has the old one. */
export async function changeEgress(context: Context, id: string, egressPolicy: EgressPolicy): Promise<SandboxRecord> {
  const { store, pool, caller, remote } = context;
  const network = await networkOf({ egressPolicy });
  if (remote) await admitSandbox(remote, { egressPolicy });
  const record = findSandbox(context, id);
  const template = { ...record.template, network };
  driverFor(template.runtime).accept(template);
  store.sandboxes.update(id, { template });
  if (!pool.isStopped(id)) await pool.use(record, caller, async ({ gateway }) => gateway.changeRule(network));
  return { ...record, template };
}
