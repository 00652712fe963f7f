// Turns the batches, fleets' diffs, graphs, supervised runs and measurements of the first format into runs.
import type { Engine } from "../engine/engine.ts";
import { upgradeBatches } from "./batch/upgrade.ts";
import { type FirstFormat, readFirstFormat } from "./first-format.ts";
import { upgradeFleets } from "./fleet/upgrade.ts";
import { upgradeSupervisedRuns } from "./supervise/upgrade.ts";

/** In order: a run comes before those that it starts. */
const UPGRADES: ((old: FirstFormat) => void)[] = [upgradeBatches, upgradeFleets, upgradeSupervisedRuns];

/** One transaction, so after a kill it starts again. Each step must therefore be safe to repeat on files. */
export function upgradeRuns(engine: Engine): void {
  const { store } = engine;
  const old = readFirstFormat(engine);
  store.transaction(() => {
    for (const upgrade of UPGRADES) upgrade(old);
    store.home.update("home", { hasFirstFormatRuns: undefined });
  });
}
