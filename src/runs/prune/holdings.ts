// Everything that the store keeps for a user, by kind, and what each kind would lose.
import type { Context } from "../../engine/engine.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import type { Holding } from "./holding.ts";

const RUNNING = "it is running";

export function sandboxHolding({ store }: Context, record: SandboxRecord): Holding {
  const { id, name, metadata, temporary } = record;
  const mayBeReused = (): boolean =>
    Boolean(metadata?.reuseKey) && store.runs.where("status", "running").some(({ kind }) => kind === "batch");
  return {
    ...{ kind: "sandbox", id, name, sandboxes: [record], ownerIds: [], folders: [] },
    usedAt: () => 0,
    inUse: () => (temporary ? RUNNING : mayBeReused() ? "a running batch may use it" : undefined),
    atStake: () => undefined,
    remove() {},
  };
}

export const listHoldings = (context: Context): Holding[] =>
  context.store.sandboxes.all().map((record) => sandboxHolding(context, record));
