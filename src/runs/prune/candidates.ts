// What `prune` can remove: each run with all that goes with it, and each sandbox that is the user's own.
import type { PruneItem } from "../../api/prune.ts";
import { plural } from "../../base/format.ts";
import type { Context } from "../../engine/engine.ts";
import { unappliedWorkIn } from "../../engine/sandboxes/unapplied.ts";
import type { RunRecord } from "../../engine/store/runs.ts";
import type { SandboxRecord, Store } from "../../engine/store/store.ts";
import type { RunKind } from "../kind.ts";
import { runFolder } from "../records.ts";
import type { Runs } from "../runs.ts";

export interface Candidate extends Pick<PruneItem, "kind" | "id" | "name"> {
  sandboxes: SandboxRecord[];
  /** The runs that go with it. */
  runIds: string[];
  folders: string[];
  /** The work that would be lost with it. */
  unappliedWork(): Promise<string | undefined>;
  remove(): Promise<unknown>;
}

const withDescendants = (store: Store, id: string): string[] => [
  id,
  ...store.runs.where("parentId", id).flatMap((child) => withDescendants(store, child.id)),
];

function runCandidate(context: Context, runs: Runs, record: RunRecord, kind: RunKind): Candidate {
  const { store, home } = context;
  const { id, name = record.key } = record;
  const runIds = withDescendants(store, id);
  const sandboxes = runIds.flatMap((runId) => store.sandboxes.where("runId", runId));

  async function unappliedWork(): Promise<string | undefined> {
    if (!(kind.isFinished?.(record) ?? record.status === "completed")) return "it can still go on";
    const results = store.runResults.where("runId", id);
    const { length } = results.filter(({ applied, diff }) => !applied && diff?.files);
    if (length > 0) return `${plural(length, "diff")} not applied`;
    const saved = runIds.flatMap((runId) => store.changes.where("runId", runId)).map(({ changes }) => changes.result);
    const accountedFor = [...saved, ...results.flatMap(({ commitId }) => commitId ?? [])];
    for (const sandbox of sandboxes) {
      const work = await unappliedWorkIn(context, sandbox, accountedFor);
      if (work) return work;
    }
    return undefined;
  }

  const folders = runIds.map((runId) => runFolder(home, runId));
  const remove = (): Promise<unknown> => runs.remove(context, id);
  return { kind: kind.prunedAs ?? record.kind, id, name, sandboxes, runIds, folders, unappliedWork, remove };
}

/** The prompts that were given in it go too, since their results are in it. */
function sandboxCandidate(context: Context, runs: Runs, sandbox: SandboxRecord, runIds: string[]): Candidate {
  const { id, name } = sandbox;
  return {
    ...{ kind: "sandbox", id, name, sandboxes: [sandbox], runIds },
    folders: runIds.map((runId) => runFolder(context.home, runId)),
    unappliedWork: () => unappliedWorkIn(context, sandbox),
    async remove() {
      await context.pool.remove(sandbox, context.caller);
      for (const runId of runIds) await runs.remove(context, runId);
    },
  };
}

export async function listCandidates(context: Context, runs: Runs): Promise<Candidate[]> {
  const { store } = context;
  const ofRuns: Candidate[] = [];
  const promptsBySandbox = new Map<string, string[]>();
  for (const record of store.runs.find("WHERE parentId IS NULL ORDER BY rowid")) {
    const kind = await runs.kindOf(record.kind);
    const sandboxId = kind.usersSandbox?.(record);
    if (sandboxId && store.sandboxes.has(sandboxId)) {
      promptsBySandbox.set(sandboxId, [...(promptsBySandbox.get(sandboxId) ?? []), record.id]);
    } else if (sandboxId) {
      ofRuns.push({ ...runCandidate(context, runs, record, kind), unappliedWork: async () => undefined });
    } else ofRuns.push(runCandidate(context, runs, record, kind));
  }
  const owned = new Set(ofRuns.flatMap(({ sandboxes }) => sandboxes.map(({ id }) => id)));
  const usersOwn = store.sandboxes.all().filter(({ id }) => !owned.has(id));
  return [
    ...usersOwn.map((one) => sandboxCandidate(context, runs, one, promptsBySandbox.get(one.id) ?? [])),
    ...ofRuns,
  ];
}
