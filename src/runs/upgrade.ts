// Turns the batches, fleets' diffs, graphs, supervised runs and measurements of the first format into runs.
import type { Engine } from "../engine/engine.ts";
import { upgradeBatches } from "./batch/upgrade.ts";
import { type FirstFormat, readFirstFormat } from "./first-format.ts";
import { upgradeFleets } from "./fleet/upgrade.ts";
import { upgradeGraphRuns } from "./graph/upgrade.ts";
import { upgradeMeasurements } from "./measurement/upgrade.ts";
import { upgradeSupervisedRuns } from "./supervise/upgrade.ts";
import { readUsage } from "./upgrade-usage.ts";

/** In order: a measurement takes back graphs' runs as its replays. */
const UPGRADES: ((old: FirstFormat) => void)[] = [
  upgradeBatches,
  upgradeFleets,
  upgradeSupervisedRuns,
  upgradeGraphRuns,
  upgradeMeasurements,
];

/** One transaction, so after a kill it starts again. Each step must therefore be safe to repeat on files. */
export function upgradeRuns(engine: Engine): void {
  const { store } = engine;
  const old = readFirstFormat(engine);
  store.transaction(() => {
    const saveUsage = readUsage(old);
    for (const upgrade of UPGRADES) upgrade(old);
    saveUsage();
    // Or a deleted run's transcripts would stay in the database for ever.
    for (const table of [store.firstFormat("graphRuns"), store.firstFormat("entries")])
      for (const { id } of table.all()) table.delete(id);
    store.home.update("home", { hasFirstFormatRuns: undefined });
  });
}
