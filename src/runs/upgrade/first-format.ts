// Reading what the first format stored of runs, and writing it as today's.
import { join } from "node:path";
import type { LogEntry } from "../../api/run.ts";
import { writePrivateFile } from "../../base/private-file.ts";
import type { Engine } from "../../engine/engine.ts";
import { repoint } from "../../engine/store/reconcile.ts";
import type { RunRecord } from "../../engine/store/runs.ts";
import { projectAt } from "../../engine/usage.ts";
import type { Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import { runFolder } from "../records.ts";

export interface FirstFormat {
  engine: Engine;
  /** By the id of a graph's run, a supervised run (`run_…`), a team inside a graph (`team_…`) or a measurement (`imp_…`). */
  journals: Map<string, { entries: unknown[]; startedAt: string; endedAt: string }>;
  /** Records a run with its log. Its project is that of `snapshot`, or else of its template. */
  addRun(
    record: Omit<RunRecord, "detached" | "keyNames" | "secretNames"> & Partial<RunRecord>,
    log: LogEntry[],
    snapshot?: Snapshot,
  ): void;
}

/** The id of a row of entries is a UUID that starts with the time. */
const writtenAt = (id = "0"): string => new Date(Number.parseInt(id.replace("-", "").slice(0, 12), 16)).toISOString();

export function readFirstFormat(engine: Engine): FirstFormat {
  const { store, home } = engine;
  const rows = store.firstFormat<{ id: string; journalId: string; entries: unknown[] }>("entries").all();
  const journals: FirstFormat["journals"] = new Map();
  for (const [id, own] of Map.groupBy(rows, ({ journalId }) => journalId)) {
    const entries = own.flatMap((row) => row.entries);
    journals.set(id, { entries, startedAt: writtenAt(own[0]?.id), endedAt: writtenAt(own.at(-1)?.id) });
  }
  const addRun: FirstFormat["addRun"] = (record, log, snapshot = record.template?.snapshot) => {
    const lines = log.map((entry) => `${JSON.stringify(entry)}\n`);
    writePrivateFile(join(runFolder(home, record.id), "events.jsonl"), lines.join(""));
    const source = snapshot?.sourcePath;
    const project = source && projectAt(source);
    const template = record.template && repoint(home, record.template);
    store.runs.put({ detached: false, keyNames: [], secretNames: [], project, ...record, template });
  };
  return { engine, journals, addRun };
}
