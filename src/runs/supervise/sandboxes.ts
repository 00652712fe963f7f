// The sandboxes of a team's members, and moving work in and out of them.
import type { Changes } from "../../api/changes.ts";
import { newId } from "../../base/ids.ts";
import type { Context } from "../../engine/engine.ts";
import { restoreChanges } from "../../engine/fleets/workspace.ts";
import { captureChanges } from "../../engine/sandboxes/capture.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { findChanges } from "../../engine/store/changes.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import { endTerminals } from "../../engine/terminals/index.ts";
import type { Supervision } from "./supervision.ts";

export const sandboxName = ({ id }: Supervision, member: string): string => `${id}-${member}`;

/** Asking again gives the same one, so a kill leaves no second. It starts on its first use. */
export function sandboxFor(run: Supervision, member: string): SandboxRecord {
  const { context, plan } = run;
  const { sandboxes } = context.store;
  const name = sandboxName(run, member);
  const { template, source } = findSandbox(context, plan.sandboxId);
  const fresh = { id: newId("sbx"), name, createdAt: new Date().toISOString(), template, source };
  return sandboxes.latest("name", name) ?? sandboxes.put({ ...fresh, runId: context.run?.id });
}

export async function capture(context: Context, sandboxId: string): Promise<Changes> {
  const sandbox = findSandbox(context, sandboxId);
  return context.pool.use(sandbox, context.caller, (box) => captureChanges(context, sandbox, box));
}

export async function checkOut(context: Context, sandboxId: string, changesId: string): Promise<void> {
  await restoreChanges(context, findSandbox(context, sandboxId), findChanges(context, changesId));
}

export async function removeSandbox({ store, turns, pool, caller }: Context, idOrName: string): Promise<void> {
  const sandbox = store.sandboxes.get(idOrName) ?? store.sandboxes.latest("name", idOrName);
  if (!sandbox) return;
  await turns.cancel(sandbox.id, "its sandbox was deleted");
  await endTerminals(sandbox.id, "its sandbox was deleted");
  await pool.remove(sandbox, caller);
}
