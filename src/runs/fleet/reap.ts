// Deleting the fleets that have expired, unless that would lose work.

import type { Reaped } from "../../api/fleet.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context } from "../../engine/engine.ts";
import { deleteFleet } from "../../engine/fleets/lifecycle.ts";
import { hasExpired, sandboxesOf } from "../../engine/fleets/records.ts";
import { unappliedWorkIn } from "../../engine/sandboxes/unapplied.ts";
import type { FleetRecord } from "../../engine/store/fleets.ts";

async function reasonToKeep(context: Context, record: FleetRecord, dryRun: boolean): Promise<string | undefined> {
  const { store, pool } = context;
  for (const sandbox of sandboxesOf(context, record)) {
    if (!dryRun) await pool.stopIfIdle(sandbox.id);
    const work = await unappliedWorkIn(context, sandbox);
    if (work) return `${sandbox.name}: ${work}`;
  }
  const sandboxes = sandboxesOf(context, record);
  const started = sandboxes.find(({ id }) => !pool.isStopped(id));
  if (started) return `${started.name} is running`;
  // A restore leaves what it replaced in a snapshot alone.
  const saved = sandboxes.flatMap(({ id }) => store.changes.where("sandboxId", id));
  const applied = new Set(saved.filter(({ taken }) => taken).map(({ changes }) => changes.result));
  const snapshots = store.changes.where("fleetId", record.id);
  const holdsWork = snapshots.some(({ changes }) => changes.files.length > 0 && !applied.has(changes.result));
  return holdsWork ? "a workspace snapshot has changes that were not applied" : undefined;
}

export async function reapFleets(context: Context, dryRun: boolean): Promise<Reaped> {
  const fleets: Reaped["fleets"] = [];
  for (const record of context.store.fleets.all().filter(hasExpired)) {
    const kept = await reasonToKeep(context, record, dryRun);
    const goes = !dryRun && !kept;
    let error: string | undefined;
    if (goes) await deleteFleet(context, record, true).catch((thrown) => (error = TangleError.from(thrown).summary));
    const { id: fleetId, expiresAt: expiredAt = "", machines } = record;
    fleets.push({ fleetId, expiredAt, deleted: goes && !error, machines: machines.length, kept, error });
  }
  return { dryRun, expired: fleets.length, deleted: fleets.filter(({ deleted }) => deleted).length, fleets };
}
