// What a measurement has got done: the results in its journal, and the runs that have none yet.

import { isVerdict } from "../../api/batch/names.ts";
import type { GraphReport } from "../../api/graph/report.ts";
import type { Journal } from "../../client/driving.ts";
import { deleteRun, listRuns } from "../../client/graph-runs.ts";
import { removeTree } from "../../workspace/tree/remove.ts";
import type { Bench } from "../dataset/bench.ts";
import { inspectRun } from "../inspect.ts";
import { evidenceFolder } from "./evidence.ts";
import { type Played, runName } from "./replay.ts";

/** Users keep it across releases: add only optional fields and new types. */
export type Entry =
  | { type: "began"; at: string; fresh: boolean }
  | ({ type: "played"; key: string } & Pick<Played, "result" | "spend">)
  | { type: "completed" };

export interface Progress {
  createdAt: string;
  played: Map<string, Pick<Played, "result" | "spend">>;
  open: Map<string, GraphReport>;
}

export function hasVerdict({ played }: Pick<Progress, "played">, key: string): boolean {
  return isVerdict(played.get(key)?.result.status ?? "errored");
}

/** `fresh` forgets what was done, unless that is itself a fresh start that has not completed. */
export async function takeUp(bench: Bench, journal: Journal<Entry>, fresh: boolean): Promise<Progress> {
  const { client, id } = bench;
  const latest = journal.entries.slice(
    Math.max(
      0,
      journal.entries.findLastIndex(({ type }) => type === "began"),
    ),
  );
  const began = latest.find((entry) => entry.type === "began");
  const restarts = !began || (fresh && (!began.fresh || latest.some(({ type }) => type === "completed")));
  const played = new Map(
    restarts ? [] : latest.flatMap((entry) => (entry.type === "played" ? [[entry.key, entry] as const] : [])),
  );

  const open = new Map<string, GraphReport>();
  const prefix = runName(bench, "");
  for (const run of (await listRuns(client)).filter(({ name }) => name.startsWith(prefix))) {
    const key = run.name.slice(prefix.length);
    if (restarts || run.entries.length === 0 || hasVerdict({ played }, key)) await deleteRun(client, run.id);
    else open.set(key, await inspectRun(client, run.id));
  }
  if (!restarts) return { createdAt: began.at, played, open };
  const at = new Date().toISOString();
  await journal.append({ type: "began", at, fresh });
  await removeTree(evidenceFolder(id));
  return { createdAt: at, played, open };
}
