// Everything that the store keeps for a user, by kind, and what each kind would lose.
import { measurementFolder } from "../../base/local-engine.ts";
import type { Context } from "../../engine/engine.ts";
import { entriesOf, isLeased, lastWrittenAt } from "../../engine/runs/journals.ts";
import type { SandboxRecord, Store } from "../../engine/store/store.ts";
import { completedWith } from "../graph/hosting.ts";
import { deleteRun, describeRun, familyFolder, type GraphRunRecord } from "../graph/records.ts";
import type { Holding } from "./holding.ts";

const RUNNING = "it is running";
const UNFINISHED = "it can still go on";

/** Runs and measurements start the names of what they make with their own id. */
const makerOf = (name: string): string => name.split(/[-.]/)[0] as string;

const makerAtWork = (store: Store, name: string): string | undefined =>
  isLeased(store, makerOf(name)) ? `${makerOf(name)} is using it` : undefined;

export function sandboxHolding({ store }: Context, record: SandboxRecord): Holding {
  const { id, name, metadata, temporary } = record;
  const mayBeReused = (): boolean =>
    Boolean(metadata?.reuseKey) && store.runs.where("status", "running").some(({ kind }) => kind === "batch");
  return {
    ...{ kind: "sandbox", id, name, sandboxes: [record], ownerIds: [], folders: [] },
    usedAt: () => 0,
    inUse: () => (temporary ? RUNNING : mayBeReused() ? "a running batch may use it" : makerAtWork(store, name)),
    atStake: () => undefined,
    remove() {},
  };
}

/** A run and those rewound from it, which share their checkpoints. */
function graphRuns(context: Context, family: string): Holding {
  const { store, home } = context;
  const runs = (): GraphRunRecord[] => store.graphRuns.where("family", family);
  const { name, baseId } = runs()[0] as GraphRunRecord;
  const ids = runs().map(({ id }) => id);
  const checkpoints = store.changes.where("sandboxId", family);
  const resultOf = (changesId: string): string | undefined => store.changes.get(changesId)?.changes.result;
  return {
    ...{ kind: "graph-run", id: ids.at(-1) as string, name, ownerIds: [family, ...ids] },
    sandboxes: store.sandboxes.all().filter((one) => ids.includes(one.lane?.runId ?? makerOf(one.name))),
    folders: [familyFolder(home, family)],
    covered: checkpoints.map(({ changes }) => changes.result),
    usedAt: () => Math.max(...runs().flatMap(({ id, createdAt }) => [Date.parse(createdAt), lastWrittenAt(store, id)])),
    inUse: () => (runs().some((run) => describeRun(context, run, []).live) ? RUNNING : makerAtWork(store, name)),
    async atStake() {
      const safe = [resultOf(baseId), ...checkpoints.filter(({ taken }) => taken).map(({ changes }) => changes.result)];
      for (const run of runs()) {
        const final = await completedWith(context, run);
        if (!final) return ids.length > 1 ? `${run.id} can still go on` : UNFINISHED;
        if (!safe.includes(resultOf(final))) return `the result of ${run.id} is not applied`;
      }
      return undefined;
    },
    async remove() {
      for (const run of runs()) await deleteRun(context, run);
    },
  };
}

function journal({ store, ledger }: Context, id: string): Omit<Holding, "kind" | "atStake"> {
  return {
    ...{ id, ownerIds: [], folders: [] },
    sandboxes: store.sandboxes.all().filter(({ name, lane }) => !lane && makerOf(name) === id),
    usedAt: () => lastWrittenAt(store, id),
    inUse: () => (isLeased(store, id) ? RUNNING : undefined),
    remove() {
      store.entries.deleteUnder("journalId", id);
      if (ledger.has(id)) ledger.delete(id);
    },
  };
}

function measurement(context: Context, id: string): Holding {
  const own = journal(context, id);
  const folder = measurementFolder(context.home, id);
  const last = entriesOf(context.store, id).at(-1) as { type?: string } | undefined;
  return {
    ...{ ...own, kind: "measurement", folders: [folder] },
    atStake: () => (last?.type === "completed" ? undefined : UNFINISHED),
    async remove() {
      const { store } = context;
      store.transaction(() => {
        own.remove();
        store.folders.record(folder);
      });
      await store.folders.remove(folder);
    },
  };
}

export function listHoldings(context: Context): Holding[] {
  const { store } = context;
  const journals = store.entries.distinct("journalId").filter((id) => id === makerOf(id) && !store.graphRuns.get(id));
  const owners = [
    ...store.graphRuns.distinct("family").map((family) => graphRuns(context, family)),
    ...journals.filter((id) => id.startsWith("imp_")).map((id) => measurement(context, id)),
  ];
  const owned = new Set(owners.flatMap(({ sandboxes }) => sandboxes.map(({ id }) => id)));
  const loose = store.sandboxes.all().filter(({ id }) => !owned.has(id));
  return [...loose.map((record) => sandboxHolding(context, record)), ...owners];
}
