import { TangleError } from "../../base/errors.ts";
import type { Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import type { Engine } from "../engine.ts";
import type { ChangesRecord } from "./store.ts";

export function findChanges({ store }: Pick<Engine, "store">, id: string): ChangesRecord {
  const record = store.changes.get(id);
  if (!record) throw new TangleError("NOT_FOUND", `There are no changes ${id}`);
  return record;
}

/** The commit that the changes lead to. They must have been made on this snapshot. */
export function resultOn(engine: Pick<Engine, "store">, { store, base }: Snapshot, id: string): string {
  const { snapshot, changes } = findChanges(engine, id);
  if (snapshot.store === store && snapshot.base === base) return changes.result;
  throw new TangleError("CONFLICT", `Changes ${id} were made on another snapshot`);
}
