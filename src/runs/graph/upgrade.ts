// The first format kept a graph's run in a table and a journal of its own, and each team in another journal.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { LogEntry } from "../../api/run.ts";
import type { RunRecord } from "../../engine/store/runs.ts";
import type { SandboxRecord, StepProgress, Store } from "../../engine/store/store.ts";
import type { Entry } from "../../graph/run/entries.ts";
import { foldRun, RunState } from "../../graph/run/state.ts";
import { saveResult } from "../records.ts";
import type { FirstFormat } from "../upgrade/first-format.ts";
import { conversationFolder, endingOf, RESULT, resultOf, shareConversations } from "./records.ts";
import { teamIdOf } from "./steps/team.ts";

interface OldRun extends Pick<SandboxRecord, "id" | "name" | "createdAt" | "template" | "source" | "applied"> {
  /** The first of the runs that were rewound from one another. It names their checkpoints and conversations. */
  family: string;
  baseId: string;
  /** A server was running it. */
  hosted?: boolean;
}

type OldSandbox = SandboxRecord & { lane?: Omit<StepProgress, "key"> & { name?: string; runId: string } };

/** Those of the graph's earlier revisions too. */
export function teamsOf(id: string, entries: Entry[]): Set<string> {
  const [first] = entries;
  const teams = new Set<string>();
  if (first?.type !== "started") return teams;
  const state = new RunState(id, first.baseId, first.plan);
  for (const entry of entries) {
    state.apply(entry);
    const visit = entry.type === "began" && state.walk.visits.get(entry.visit);
    if (visit && !visit.scope.flow.entry) teams.add(teamIdOf(id, visit));
  }
  return teams;
}

function standingOf(state: RunState | undefined, hosted = false): Pick<RunRecord, "status"> & Partial<RunRecord> {
  if (!state) return { status: "cancelled" };
  // Like any detached run that an engine left, it then goes on by itself.
  if (hosted) return { status: "running", detached: true };
  const { error, waitingFor } = endingOf(state);
  if (!error) return { status: "completed" };
  const stopped = error.code === "RUN_STOPPED" ? "interrupted" : "failed";
  return { status: waitingFor ? "waiting" : stopped, waitingFor, error: error.toWire() };
}

function saveOldResult(store: Store, state: RunState, family: string): void {
  const result = resultOf(store, state);
  if (!result) return;
  saveResult(store, state.id, result);
  const checkpoints = store.changes.where("sandboxId", family);
  const applied = checkpoints.some(({ taken, changes }) => taken && changes.result === result.changes?.result);
  store.runResults.update(`${state.id}/${RESULT}`, { applied });
}

export function upgradeGraphRuns({ engine: { store, home }, journals, addRun }: FirstFormat): void {
  const sandboxes: OldSandbox[] = store.sandboxes.all();
  for (const { lane, ...sandbox } of sandboxes) {
    if (!lane) continue;
    const { name: key, runId, ...progress } = lane;
    store.sandboxes.put({ ...sandbox, runId, metadata: undefined, steps: { ...progress, key } });
  }

  for (const old of store.firstFormat<OldRun>("graphRuns").all()) {
    const { id, family, baseId, createdAt, template, source, applied } = old;
    const { entries: stored = [], endedAt = createdAt } = journals.get(id) ?? {};
    const entries = (stored as Entry[]).map((entry) => (entry.type === "started" ? { ...entry, baseId } : entry));
    const log = entries.map(({ at, ...data }): LogEntry => ({ event: "graph", data, at }));
    for (const teamId of teamsOf(id, entries)) {
      for (const entry of journals.get(teamId)?.entries ?? [])
        log.push({ event: "team", data: { teamId, entry }, at: Date.parse(endedAt) });
      for (const member of sandboxes.filter(({ name }) => name.startsWith(`${teamId}-`)))
        store.sandboxes.update(member.id, { runId: id });
    }

    const state = entries.length > 0 ? foldRun(id, entries) : undefined;
    const facts = { id, kind: "graph", task: old.name, createdAt, endedAt, applied, template };
    const spec = { plan: state?.plan, terms: {} };
    addRun({ ...facts, ...standingOf(state, old.hosted), spec, state: { baseId }, sandboxFields: { source } }, log);
    for (const checkpoint of store.changes.where("sandboxId", family))
      if (!checkpoint.isCheckpoint) store.changes.put({ ...checkpoint, runId: id, isCheckpoint: true });
    if (state) saveOldResult(store, state, family);

    const conversations = join(home, "graph-runs", family);
    shareConversations(conversations, conversationFolder(home, id));
    // The next tidying removes it.
    if (existsSync(conversations)) store.folders.record(conversations);
  }
}
