// Removing the runs and sandboxes that are not in use, not recent, and hold no work that was never applied.
import type { Keeping, PruneItem, PruneReport, PruneRequest } from "../../api/prune.ts";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import type { Progress } from "../../drivers/driver.ts";
import type { Context } from "../../engine/engine.ts";
import { unappliedWorkIn } from "../../engine/sandboxes/unapplied.ts";
import type { RunRecord } from "../../engine/store/runs.ts";
import type { SandboxRecord, Store } from "../../engine/store/store.ts";
import type { RunKind } from "../kind.ts";
import { runFolder } from "../records.ts";
import type { Runs } from "../runs.ts";
import { DiskMeter } from "./disk-meter.ts";
import { pruneSharedFiles } from "./shared-files.ts";

/** A run with all that belongs to it, or a sandbox that is the user's own. */
interface Candidate extends Pick<PruneItem, "kind" | "id" | "name"> {
  sandboxes: SandboxRecord[];
  /** The runs that are removed with it. */
  runIds: string[];
  /** The work that would be lost with it. */
  unappliedWork(): Promise<string | undefined>;
  remove(): Promise<unknown>;
}

const withDescendants = (store: Store, id: string): string[] => [
  id,
  ...store.runs.where("parentId", id).flatMap((child) => withDescendants(store, child.id)),
];

function runCandidate(context: Context, runs: Runs, record: RunRecord, kind: RunKind): Candidate {
  const { store } = context;
  const { id, name = record.key } = record;
  const runIds = withDescendants(store, id);
  const sandboxes = runIds.flatMap((runId) => store.sandboxes.where("runId", runId));

  async function unappliedWork(): Promise<string | undefined> {
    if (!(kind.isFinished?.(record) ?? record.status === "completed")) return "it can still go on";
    const results = store.runResults.where("runId", id);
    const { length } = results.filter(({ applied, diff, changesId }) => !applied && (diff ? diff.files : changesId));
    // Attempts are alternatives, of which the user wants one.
    const hasChosen = results.some(({ best }) => best) && results.some(({ applied }) => applied);
    if (length > 0 && !hasChosen) return `${plural(length, "diff")} not applied`;
    const saved = runIds
      .flatMap((runId) => store.changes.where("runId", runId))
      .flatMap(({ changes, isStep }) => (isStep ? [] : changes.result));
    const accountedFor = [...saved, ...results.flatMap(({ commitId }) => commitId ?? [])];
    for (const sandbox of sandboxes) {
      const work = await unappliedWorkIn(context, sandbox, accountedFor);
      if (work) return work;
    }
    return undefined;
  }

  const remove = (): Promise<unknown> => runs.remove(context, id);
  return { kind: kind.prunedAs ?? record.kind, id, name, sandboxes, runIds, unappliedWork, remove };
}

/** The prompts that were given in it go too, since their results are in it. */
function sandboxCandidate(context: Context, runs: Runs, sandbox: SandboxRecord, runIds: string[]): Candidate {
  const { id, name } = sandbox;
  return {
    ...{ kind: "sandbox", id, name, sandboxes: [sandbox], runIds },
    unappliedWork: () => unappliedWorkIn(context, sandbox),
    async remove() {
      await context.pool.remove(sandbox, context.caller);
      for (const runId of runIds) await runs.remove(context, runId);
    },
  };
}

async function listCandidates(context: Context, runs: Runs): Promise<Candidate[]> {
  const { store } = context;
  const ofRuns: Candidate[] = [];
  const promptsBySandbox = new Map<string, string[]>();
  for (const record of store.runs.find("WHERE parentId IS NULL ORDER BY rowid")) {
    const kind = await runs.kindOf(record.kind);
    const sandboxId = kind.usersSandbox?.(record);
    if (sandboxId && store.sandboxes.has(sandboxId)) {
      promptsBySandbox.getOrInsert(sandboxId, []).push(record.id);
    } else if (sandboxId) {
      ofRuns.push({ ...runCandidate(context, runs, record, kind), unappliedWork: async () => undefined });
    } else ofRuns.push(runCandidate(context, runs, record, kind));
  }
  const owned = new Set(ofRuns.flatMap(({ sandboxes }) => sandboxes.map(({ id }) => id)));
  const usersOwn = store.sandboxes.all().filter(({ id }) => !owned.has(id));
  const ofSandboxes = usersOwn.map((one) => sandboxCandidate(context, runs, one, promptsBySandbox.get(one.id) ?? []));
  return [...ofSandboxes, ...ofRuns];
}

function whyInUse({ store, pool }: Context, { id, name, temporary, metadata }: SandboxRecord): string | undefined {
  const fleet = store.fleets
    .find("WHERE instr(doc, ?)", id)
    .find(({ machines }) => machines.some(({ sandboxId }) => sandboxId === id));
  if (fleet) return `it belongs to fleet ${fleet.id}`;
  if (temporary || !pool.isStopped(id)) return `sandbox ${name} is running`;
  const mayBeReused = metadata?.reuseKey && store.runs.where("status", "running").some(({ kind }) => kind === "batch");
  return mayBeReused ? "a running batch may use it" : undefined;
}

/** Synchronous, so that it can be asked again in the same tick as the removal begins. */
function stillWanted(context: Context, runs: Runs, candidate: Candidate, cutoff: number): Keeping | undefined {
  const { store } = context;
  const sandboxes = candidate.sandboxes.flatMap(({ id }) => store.sandboxes.get(id) ?? []);
  const isRunning = candidate.runIds.some((id) => runs.isRunning(id));
  const reason = isRunning ? "it is running" : sandboxes.map((sandbox) => whyInUse(context, sandbox)).find(Boolean);
  if (reason) return { because: "in-use", reason };
  const records = candidate.runIds.flatMap((id) => store.runs.get(id) ?? []);
  const times = [
    ...records.map(({ endedAt, createdAt }) => Date.parse(endedAt ?? createdAt)),
    ...sandboxes.map(({ usedAt, createdAt }) => usedAt ?? Date.parse(createdAt)),
  ];
  return times.some((time) => time > cutoff) ? { because: "recent", reason: "it was used lately" } : undefined;
}

async function itemOf({ pool, home }: Context, candidate: Candidate, meter: DiskMeter): Promise<PruneItem> {
  const { kind, id, name, runIds, sandboxes } = candidate;
  const sandboxIds = sandboxes.map((sandbox) => sandbox.id);
  const folders = [...runIds.map((one) => runFolder(home, one)), ...sandboxIds.map((one) => pool.folderOf(one))];
  let bytes = 0;
  for (const folder of folders) bytes += await meter.measure(folder);
  return { kind, id, name, sandboxIds, bytes };
}

const removalFailure = (thrown: unknown): Keeping => ({
  because: "failed",
  reason: `it could not be removed: ${TangleError.from(thrown).summary}`,
});

export async function prune(
  context: Context,
  runs: Runs,
  request: PruneRequest,
  progress: Progress,
): Promise<PruneReport> {
  const { olderThanMs, dryRun = false, force = false } = request;
  const cutoff = Date.now() - olderThanMs;
  const report: PruneReport = { dryRun, removed: [], kept: [], freedBytes: 0 };
  const meter = new DiskMeter();
  const gone = new Set<string>();
  for (const candidate of await listCandidates(context, runs)) {
    context.signal.throwIfAborted();
    await progress.step(`Looking at ${candidate.name ?? candidate.id}`);
    const isForced = typeof force === "boolean" ? force : force.includes(candidate.id);
    let keeping = stillWanted(context, runs, candidate, cutoff);
    const reason = keeping || isForced ? undefined : await candidate.unappliedWork();
    if (reason) keeping = { because: "unapplied", reason };
    const item = await itemOf(context, candidate, keeping ? new DiskMeter() : meter);
    // Looking takes time, in which somebody may have come back to it.
    keeping ??= stillWanted(context, runs, candidate, cutoff);
    if (!dryRun) keeping ??= await candidate.remove().then(() => undefined, removalFailure);
    if (keeping) report.kept.push({ ...item, ...keeping });
    else {
      report.removed.push(item);
      for (const id of [...candidate.runIds, ...item.sandboxIds]) gone.add(id);
    }
  }
  await pruneSharedFiles(context, { cutoff, gone: dryRun ? gone : new Set(), meter }, report);
  return { ...report, freedBytes: report.removed.reduce((sum, { bytes }) => sum + bytes, 0) };
}
