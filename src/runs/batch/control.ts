// The backends that use no agent, and so prove a set of tasks: `oracle` should pass every one, and `none` fail it.
import { checkError } from "../../api/proof.ts";
import { verifyChanges } from "../../engine/checks/verify.ts";
import type { Context } from "../../engine/engine.ts";
import { captureChanges, restoreWorkspace } from "../../engine/sandboxes/capture.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import { solvedWork } from "../../workspace/changes/from-patch.ts";
import type { Attempt, Outcome } from "./shapes.ts";
import { checkOf, hiddenTestsOf } from "./tasks.ts";

/** Fills in `outcome` as it goes, so that what it had when it threw is kept. */
export async function runControl(
  context: Context,
  attempt: Attempt,
  sandbox: SandboxRecord,
  outcome: Outcome,
): Promise<void> {
  const { request, task, backend } = attempt;
  const { pool, caller, signal } = context;
  const { template } = sandbox;
  const startedAt = performance.now();
  const solved = backend.type === "oracle" ? await solvedWork(template.snapshot, task.solution as string) : undefined;
  const changes = await pool.use(sandbox, caller, async (guest) => {
    if (solved) await restoreWorkspace(guest, sandbox, { commit: solved.result, remove: [] }, signal);
    return captureChanges(context, sandbox, guest);
  });
  outcome.changesId = changes.id;
  // It is for the tests to fail `none`, and not for its empty diff.
  const check = { ...checkOf(request, task), ...hiddenTestsOf(task), allowEmpty: true };
  const verification = await verifyChanges(context, template, changes, check as typeof check & { command: string }, {
    task: task.message,
  });
  Object.assign(outcome, { verification, durationMs: Math.round(performance.now() - startedAt) });
  if (!verification.passed) outcome.error = checkError(verification);
}
