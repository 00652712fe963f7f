// The first format had no table of usage. A turn's was on its execution, and often in a result or a journal as well.
import type { Batch } from "../../api/batch/result.ts";
import { type TeamEntry, type TeamState, withEntry } from "../../api/supervisor-log.ts";
import type { Cost } from "../../api/usage.ts";
import { tryRead } from "../../base/try-read.ts";
import type { Engine } from "../../engine/engine.ts";
import type { ExecutionRecord } from "../../engine/store/store.ts";
import type { UsageRecord } from "../../engine/store/usage.ts";
import { turnLogPath } from "../../engine/turns/turns.ts";
import { projectAt, projectOf } from "../../engine/usage.ts";
import { parseSeat } from "../../formats/graph/seat.ts";
import type { Entry } from "../../graph/run/entries.ts";
import { teamsOf } from "../graph/upgrade.ts";
import type { FirstFormat } from "./first-format.ts";

type Journal = NonNullable<ReturnType<FirstFormat["journals"]["get"]>>;
type Spending = Omit<UsageRecord, keyof Cost> & { sandboxId?: string };

interface GraphEntry {
  type: string;
  at: number;
  visit?: string;
  seat?: string;
  cost?: Cost;
  turns?: number;
}

interface Tally {
  /** Leaves out what used no tokens, such as a turn that was refused. */
  add(cost: Cost | undefined, spending: Spending): void;
  /** The executions that have been added as part of something else: by id, or by the id up to its last dot. */
  counted: Set<string>;
}

/** A seat's label may end with its account, in brackets. */
function agentOnSeat(label: string): Pick<Spending, "agent" | "model"> {
  const seat = tryRead(() => parseSeat(label.split(" ")[0] as string));
  return { agent: seat?.harness, model: seat?.model };
}

function tallyBatch({ store }: Engine, { batchId, backends, createdAt }: Batch, { add, counted }: Tally): void {
  for (const { result, attempts, spentBefore } of store.batchResults.where("batchId", batchId)) {
    const model = backends.find(({ id }) => id === result.backendId)?.model;
    add(result, { at: Date.parse(createdAt), runId: batchId, agent: result.backendType, model });
    // An attempt that waits for its check is in the result, though not yet in `attempts`.
    const inResult = attempts + (spentBefore ? 1 : 0);
    for (let attempt = 0; attempt < inResult; attempt++) counted.add(`${batchId}-${result.index}-${attempt}`);
  }
}

function tallyTeam(id: string, runId: string, journal: Journal, { add, counted }: Tally): void {
  let team: TeamState | undefined;
  for (const entry of journal.entries as TeamEntry[]) {
    if (team && "cost" in entry && entry.cost) {
      const { plan, head, workers, leadTurns } = team;
      const worker = entry.type === "asked" ? undefined : workers.get(entry.workerId);
      const { seat } = worker ?? team;
      const onPlan = { agent: plan.harness, model: plan.model?.replace(/^[^/]*\//, "") };
      const asAgent = seat ? agentOnSeat(seat) : onPlan;
      const who = !worker && plan.lead ? { agent: "supervisor", model: plan.lead.model } : asAgent;
      const project = head.sourcePath && projectAt(head.sourcePath);
      add(entry.cost, { ...who, at: Date.parse(journal.endedAt), runId, project, sandboxId: plan.sandboxId });
      if (worker) counted.add(`${id}.${worker.workerId}.${worker.turns.length}`);
      else if (entry.type === "asked" && (!entry.reply || entry.endsTurn)) counted.add(`${id}.lead.${leadTurns}`);
    }
    team = withEntry(team, entry);
  }
}

function tallyGraph(runId: string, { entries }: Journal, { add, counted }: Tally): void {
  const attempts = new Map<string, { count: number; seat?: string }>();
  for (const { type, at, visit = "", seat, cost, turns = 0 } of entries as GraphEntry[]) {
    if (type === "began") attempts.set(visit, { count: (attempts.get(visit)?.count ?? 0) + 1, seat });
    const attempt = attempts.get(visit);
    // A visit with a cost and no seat is a team, which has a journal of its own.
    if (!cost || !attempt?.seat) continue;
    add(cost, { ...agentOnSeat(attempt.seat), at, runId });
    const attemptId = `${runId}.${Bun.SHA1.hash(visit, "hex").slice(0, 12)}.${attempt.count}`;
    counted.add(type === "drafted" ? `${attemptId}.${turns - 1}` : attemptId);
  }
}

/** A case that was played again has its whole cost in its last entry, and one whose run is left has it there. */
function tallyMeasurement(runId: string, journal: Journal, graphNames: string[], { add }: Tally): void {
  const played = new Map<string, Cost>();
  let round = 0;
  for (const { type, key, result } of journal.entries as { type: string; key?: string; result: Cost }[]) {
    if (type === "began") round++;
    if (type === "played") played.set(`${round} ${key}`, result);
  }
  for (const name of graphNames) played.delete(name.replace(`${runId}-`, `${round} `));
  for (const cost of played.values()) add(cost, { at: Date.parse(journal.endedAt), runId });
}

function spendingOf({ store, pool }: Engine, execution: ExecutionRecord): UsageRecord & Spending {
  const { id, sandboxId, sessionId, usage, costUsd, terminal } = execution;
  const session = store.sessions.get(`${sandboxId}/${sessionId}`);
  const sandbox = store.sandboxes.get(sandboxId);
  const events = Bun.file(turnLogPath(pool, sandboxId, id));
  const at = events.size > 0 ? events.lastModified : Date.parse(terminal?.startedAt ?? sandbox?.createdAt ?? "");
  const project = sandbox && projectOf(sandbox);
  return { usage, costUsd, at: at || Date.now(), sandboxId, project, agent: session?.harness, model: session?.model };
}

/** Reads all usage before the other steps change anything. Call what it returns when they have made the runs. */
export function readUsage({ engine, journals }: FirstFormat): () => void {
  const { store } = engine;
  const rows: (UsageRecord & Spending)[] = [];
  const tally: Tally = {
    add(cost, spending) {
      if (cost?.usage.totalTokens) rows.push({ ...spending, usage: cost.usage, costUsd: cost.costUsd });
    },
    counted: new Set(),
  };
  for (const { batch } of store.firstFormat<{ id: string; batch: Batch }>("batches").all())
    tallyBatch(engine, batch, tally);

  const graphs = store.firstFormat<{ id: string; name: string }>("graphRuns").all();
  const graphNames = graphs.map(({ name }) => name);
  const graphOfTeam = new Map<string, string>();
  for (const { id } of graphs)
    for (const teamId of teamsOf(id, (journals.get(id)?.entries ?? []) as Entry[])) graphOfTeam.set(teamId, id);
  for (const [id, journal] of journals) {
    const [first] = journal.entries as { head?: unknown }[];
    if (id.startsWith("imp_")) tallyMeasurement(id, journal, graphNames, tally);
    else if (first?.head) tallyTeam(id, graphOfTeam.get(id) ?? id, journal, tally);
    else tallyGraph(id, journal, tally);
  }

  for (const execution of store.executions.all()) {
    const { id, usage, costUsd } = execution;
    const isCounted = tally.counted.has(id) || tally.counted.has(id.replace(/\.\d+$/, ""));
    if (!isCounted && (usage.totalTokens > 0 || costUsd === null)) rows.push(spendingOf(engine, execution));
  }

  return () => {
    for (const { sandboxId = "", ...row } of rows) {
      const run = store.runs.get(store.sandboxes.get(sandboxId)?.runId ?? row.runId ?? "");
      const runs = run?.parentId ? { runId: run.parentId, childRunId: run.id } : { runId: run?.id };
      store.usage.save({ ...row, ...runs, project: run?.project ?? row.project });
    }
  };
}
