// A run's steps: listing them, the work after one, and the last that passes its check.
import type { Changes } from "../api/changes.ts";
import type { Bisection, Step } from "../api/step.ts";
import { TangleError } from "../base/errors.ts";
import { fieldsOf } from "../base/fields.ts";
import { plural } from "../base/format.ts";
import { newId } from "../base/ids.ts";
import type { Progress } from "../drivers/driver.ts";
import { verifyChanges } from "../engine/checks/verify.ts";
import type { Context } from "../engine/engine.ts";
import { currentChanges } from "../engine/sandboxes/applied.ts";
import { readSecrets } from "../engine/secrets/granted.ts";
import { refuseSecretsIn } from "../engine/secrets/in-diff.ts";
import { sandboxOfWork } from "../engine/store/changes.ts";
import type { RunRecord } from "../engine/store/runs.ts";
import type { StepRecord, Store } from "../engine/store/store.ts";
import { fetchCheckpoints } from "../engine/turns/steps.ts";
import { compareFiles, countCommits, outlineOf } from "../workspace/changes/store.ts";
import { resolveCommit } from "../workspace/git/repository.ts";
import type { Snapshot } from "../workspace/snapshot/snapshot-types.ts";

/** Each of these results is the work of a sandbox of its own. Those of other kinds are made of all the run's turns. */
const HAS_SEPARATE_RESULTS = ["batch", "fleet"];

function stepsOf(store: Store, { id, kind, spec }: RunRecord, name?: string): StepRecord[] {
  if (!HAS_SEPARATE_RESULTS.includes(kind) && !fieldsOf(spec).attempts) return store.steps.where("runId", id);
  const results = name ? [store.runResults.get(`${id}/${name}`)] : store.runResults.find("WHERE runId = ? LIMIT 2", id);
  const [result] = results.length === 1 ? results : [];
  const saved = store.changes.get(result?.changesId ?? "");
  // A fleet's agent has no result until it ends, but its session has its name.
  const atWork = (): string | undefined =>
    store.executions.where("status", "running").find((one) => one.runId === id && one.sessionId === name)?.sandboxId;
  const sandboxId = saved ? sandboxOfWork(saved) : (result?.sandboxId ?? atWork());
  return store.steps.where("sandboxId", sandboxId ?? "").filter(({ runId }) => runId === id);
}

export const listSteps = (store: Store, run: RunRecord, result?: string): Step[] =>
  stepsOf(store, run, result).map(({ id, runId, sandboxId, check, commit, ...step }, at) => ({
    number: at + 1,
    ...step,
    kept: commit !== undefined,
  }));

const gone = (run: RunRecord): TangleError =>
  new TangleError("NOT_FOUND", `The steps of run ${run.id} are gone`, { cause: "its sandbox was deleted" });

/** A turn that is going on, or whose engine was killed, still has its checkpoints in its sandbox. */
async function requireCommit(context: Context, run: RunRecord, snapshot: Snapshot, step: StepRecord): Promise<string> {
  const { store, pool, caller, signal } = context;
  const [git, commit = ""] = [{ gitDir: snapshot.store }, step.commit];
  const sandbox = store.sandboxes.get(step.sandboxId);
  if ((await resolveCommit(git, commit)) !== commit) {
    if (sandbox) await pool.use(sandbox, caller, (guest) => fetchCheckpoints(guest, sandbox, [commit], signal));
    if ((await resolveCommit(git, commit)) !== commit) throw gone(run);
  }
  if (commit !== snapshot.base) await countCommits(git, snapshot.base, { result: commit, head: snapshot.base });
  return commit;
}

export async function changesAt(context: Context, run: RunRecord, number: number, result?: string): Promise<Changes> {
  const { store } = context;
  const steps = stepsOf(store, run, result);
  const [step, fix] = [steps[number - 1], `tangle runs show ${run.id}`];
  if (!step)
    throw new TangleError("NOT_FOUND", `Run ${run.id} has no step ${number}`, {
      cause: `it has ${plural(steps.length, "step")}`,
      fix,
    });
  if (!step.commit) {
    const cause = "it has not ended, it wrote over 64 MiB, or its sandbox could not be read";
    throw new TangleError("NOT_FOUND", `The files after step ${number} were not kept`, { cause, fix });
  }
  const saved = store.changes.latest("runId", run.id);
  const snapshot = (store.sandboxes.get(step.sandboxId)?.template ?? run.template ?? saved)?.snapshot;
  if (!snapshot) throw gone(run);
  const commit = await requireCommit(context, run, snapshot, step);
  const { inside } = await readSecrets(
    context,
    (store.sandboxes.get(step.sandboxId)?.template ?? run.template)?.secrets,
  );
  await refuseSecretsIn({ gitDir: snapshot.store }, snapshot.base, commit, inside);
  const changes = { ...outlineOf(snapshot, commit), ...(await compareFiles(snapshot, commit)), id: newId("chg") };
  // It belongs with the run's other changes, so that applying one goes on from another.
  const owner = saved?.isCheckpoint
    ? { sandboxId: saved.sandboxId, isCheckpoint: true }
    : { sandboxId: step.sandboxId };
  return currentChanges(
    store,
    store.changes.put({ ...owner, id: changes.id, runId: run.id, isStep: true, snapshot, changes }),
  );
}

/** Work can pass, break and pass again, so halving could miss the last step that passes. It goes back from the end. */
export async function bisect(
  context: Context,
  run: RunRecord,
  result: string | undefined,
  progress: Progress,
): Promise<Bisection> {
  const ofGraph =
    run.kind === "graph" ? (await import("./graph/index.ts")).checkOfRun(context.home, run.id) : undefined;
  const steps = stepsOf(context.store, run, result).map((step) => ({ ...step, check: step.check ?? ofGraph }));
  if (!steps.some(({ check }) => check)) {
    const cause = steps.length > 0 ? "no command checks its agents' turns" : "it has no steps";
    throw new TangleError("INVALID_STATE", `Run ${run.id} has no check to bisect with`, { cause });
  }
  const [checked, seen]: [number[], Set<string>] = [[], new Set()];
  for (const [at, step] of [...steps.entries()].reverse()) {
    if (!step.check || !step.commit || seen.has(step.commit)) continue;
    seen.add(step.commit);
    const template = context.store.sandboxes.get(step.sandboxId)?.template ?? run.template;
    if (!template?.dependencies) throw gone(run);
    const { snapshot, dependencies } = template;
    const work = { base: snapshot.base, result: await requireCommit(context, run, snapshot, step) };
    await progress.step(`Checking step ${at + 1} of ${steps.length}`);
    const verification = await verifyChanges(context, { ...template, dependencies }, work, step.check);
    checked.push(at + 1);
    if (verification.passed) return { step: at + 1, verification, checked };
  }
  return { step: null, checked };
}
