// The first format kept a fleet's diffs as changes with the id `fleet:<fleet>:<agent>`, and nothing else of its run.
import type { FleetRunSpec } from "../../api/fleet-run.ts";
import type { ChangesRecord } from "../../engine/store/store.ts";
import { saveResult } from "../records.ts";
import type { FirstFormat } from "../upgrade/first-format.ts";
import type { FleetState } from "./index.ts";

export function upgradeFleets({ engine: { store }, addRun }: FirstFormat): void {
  const kept: (ChangesRecord & { keptAt?: number })[] = store.changes.find("WHERE id GLOB 'fleet:*' ORDER BY rowid");
  for (const [fleetId, diffs] of Map.groupBy(kept, ({ id }) => id.split(":")[1] as string)) {
    // The same every time, so that starting again leaves no second folder.
    const runId = `run_${Bun.SHA256.hash(`fleet ${fleetId}`, "hex").slice(0, 12)}`;
    const endedAt = new Date(diffs.at(-1)?.keptAt ?? Date.now()).toISOString();
    const spec: FleetRunSpec = { fleetId, tasks: [], backends: [], machines: [], keep: false };
    const state: FleetState = { fleetId, hasDiffs: true };
    const facts = { id: runId, kind: "fleet", task: `Fleet ${fleetId}`, createdAt: endedAt, endedAt };
    addRun({ ...facts, spec, state, status: "completed" }, [], diffs[0]?.snapshot);
    for (const { id, changes, taken } of diffs) {
      const name = id.split(":")[2] as string;
      // Which sandbox they came from was not stored.
      store.changes.update(id, { runId, sandboxId: "" });
      saveResult(store, runId, { name, changes }, taken);
    }
  }
}
