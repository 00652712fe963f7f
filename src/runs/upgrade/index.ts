// Turns the batches, fleets' diffs, graphs, supervised runs and measurements of the first format into runs.
import type { Engine } from "../../engine/engine.ts";
import { upgradeBatches } from "../batch/upgrade.ts";
import { upgradeFleets } from "../fleet/upgrade.ts";
import { upgradeGraphRuns } from "../graph/upgrade.ts";
import { upgradeMeasurements } from "../measurement/upgrade.ts";
import { upgradeSupervisedRuns } from "../supervise/upgrade.ts";
import { readFirstFormat } from "./first-format.ts";
import { readUsage } from "./usage.ts";

/** One transaction, so after a kill it starts again. Each step must therefore be safe to repeat on files. */
export function upgradeRuns(engine: Engine): void {
  const { store } = engine;
  const old = readFirstFormat(engine);
  store.transaction(() => {
    const saveUsage = readUsage(old);
    upgradeBatches(old);
    upgradeFleets(old);
    upgradeSupervisedRuns(old);
    upgradeGraphRuns(old);
    // After the graphs, since some of their runs are a measurement's replays.
    upgradeMeasurements(old);
    saveUsage();
    store.dropFirstFormatTables();
  });
}
