// Whether a holding may go.

import type { Keeping } from "../../api/prune.ts";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import type { Context } from "../../engine/engine.ts";
import { readWorkspace } from "../../engine/sandboxes/capture.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import type { Holding } from "./holding.ts";

function sandboxInUse({ store, pool }: Context, { id, name }: SandboxRecord): string | undefined {
  const fleet = store.fleets.all().find(({ machines }) => machines.some(({ sandboxId }) => sandboxId === id));
  if (fleet) return `it belongs to fleet ${fleet.id}`;
  return pool.isStopped(id) ? undefined : `sandbox ${name} is running`;
}

/** Synchronous, so that it can be asked again in the same tick as the removal begins. */
export function stillWanted(context: Context, holding: Holding, cutoff: number): Keeping | undefined {
  const sandboxes = holding.sandboxes.flatMap(({ id }) => context.store.sandboxes.get(id) ?? []);
  const reason = holding.inUse() ?? sandboxes.map((sandbox) => sandboxInUse(context, sandbox)).find(Boolean);
  if (reason) return { because: "in-use", reason };
  const times = [holding.usedAt(), ...sandboxes.map(({ usedAt, createdAt }) => usedAt ?? Date.parse(createdAt))];
  return times.some((time) => time > cutoff) ? { because: "recent", reason: "it was used lately" } : undefined;
}

async function workIn(context: Context, sandbox: SandboxRecord, covered: string[] = []): Promise<string | undefined> {
  const saved = context.store.changes.where("sandboxId", sandbox.id);
  const { base, result, files, notes } = await context.pool.peek(sandbox, context.caller, (box) =>
    readWorkspace(context, sandbox, box, saved.at(-1)),
  );
  if (notes?.length)
    return `${sandbox.name} has work that its diff leaves out, such as an ignored file, a branch or a stash: see tangle sandbox diff ${sandbox.id} --stat`;
  const taken = saved.filter((one) => one.taken).map(({ changes }) => changes.result);
  if ([base, sandbox.applied, ...taken, ...covered].includes(result)) return undefined;
  return files.length > 0 ? `${plural(files.length, "changed file")} not applied` : "commits not applied";
}

/** Starts each sandbox to look. What cannot be read is taken to hold work. */
export async function unappliedWork(context: Context, holding: Holding): Promise<Keeping | undefined> {
  let reason: string | undefined;
  try {
    reason = await holding.atStake();
    for (const sandbox of holding.sandboxes) reason ??= await workIn(context, sandbox, holding.covered);
  } catch (thrown) {
    context.signal.throwIfAborted();
    reason = `its work could not be read: ${TangleError.from(thrown).summary}`;
  }
  return reason ? { because: "unapplied", reason } : undefined;
}
