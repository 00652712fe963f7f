// What a task may have of its own: where it starts, its check, and tests that are kept from the agent.

import { isControl } from "../../api/batch/names.ts";
import { type BatchRequest, type BatchTask, offlineUnlessNamed } from "../../api/batch/request.ts";
import type { HiddenTests, TurnCheck } from "../../api/verification.ts";
import { TangleError } from "../../base/errors.ts";
import { SILENT } from "../../drivers/driver.ts";
import { namesTests } from "../../engine/checks/named-tests.ts";
import type { Context } from "../../engine/engine.ts";
import { prepareTemplate } from "../../engine/sandboxes/create.ts";
import { Job } from "../../engine/sandboxes/job.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import type { SandboxTemplate } from "../../engine/store/templates.ts";
import { withoutTestsSlot } from "../../workspace/protect/hidden-tests.ts";
import { layerHas } from "../../workspace/snapshot/layers.ts";
import { nameOf } from "../../workspace/tree/paths.ts";
import type { ActiveRun } from "../kind.ts";
import { harborTemplate } from "./harbor/template.ts";
import type { BatchKind } from "./records.ts";

export function hiddenTestsOf(task: BatchTask): HiddenTests | undefined {
  const { testPatch, failToPass, passToPass, onlyNamedTests } = task;
  return testPatch || namesTests(task) ? { testPatch, failToPass, passToPass, onlyNamedTests } : undefined;
}

export function checkOf({ verify }: BatchRequest, task: BatchTask): TurnCheck | null {
  const command = task.verify ?? verify?.command;
  return command ? { ...verify, command } : null;
}

/** Every Harbor task has a limit, so there it is the user's that wins. */
export const timeoutOf = ({ timeoutMs }: BatchRequest, task: BatchTask): number | undefined =>
  task.harbor ? (timeoutMs ?? task.timeoutMs) : (task.timeoutMs ?? timeoutMs);

export function promptOf({ verify }: BatchRequest, task: BatchTask): string {
  const { message, context } = task;
  const shown = typeof context === "string" ? context : JSON.stringify(context, null, 2);
  // A task's own check may name the hidden tests.
  const told = hiddenTestsOf(task) && !task.verify && verify?.command;
  return [
    message,
    context !== undefined && `Context:\n${shown}`,
    told &&
      `Make this change in the project. Tests that you cannot see will judge it. The present ones run with:\n\n${withoutTestsSlot(told)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function faultOf({ remote }: Context, request: BatchRequest, task: BatchTask): string | undefined {
  const types = request.backends.map(({ type }) => type);
  if (task.from && !task.ref) return "it has `from`, but no `ref`";
  if (task.ref && remote) return "it starts at a commit, which only the local engine can read: add --local";
  if (task.ref && !(task.from ?? request.source?.path)) return "it starts at a commit, so it needs --from with a clone";
  if (task.ref && request.reuseKey) return "it starts at a commit, so its sandbox cannot be reused";
  const isHidden = Boolean(hiddenTestsOf(task));
  if ((isHidden || types.some(isControl)) && !checkOf(request, task))
    return 'nothing runs its tests: add --verify, such as "pytest {tests}"';
  if (isHidden && request.verify?.retries) return "--retries would show the agent its hidden tests";
  return types.includes("oracle") && !task.solution ? "it has no solution for the oracle to apply" : undefined;
}

export function checkTasks(context: Context, request: BatchRequest): void {
  for (const task of request.tasks) {
    const cause = faultOf(context, request, task);
    if (cause) throw new TangleError("VALIDATION_ERROR", `Task ${task.id} cannot be run`, { cause });
  }
}

export const hasOwnSource = ({ ref, harbor }: BatchTask): boolean => Boolean(ref || harbor);

/** A task's own template is made when it is first needed, and shared by all its executions. */
export function templatesOf(
  run: ActiveRun<BatchKind>,
  request: BatchRequest,
): (task: BatchTask) => Promise<SandboxTemplate> {
  const made = new Map<string, Promise<SandboxTemplate>>();
  async function make(task: BatchTask): Promise<SandboxTemplate> {
    if (task.harbor) return harborTemplate(run, request, task.harbor);
    const terms = hiddenTestsOf(task) ? offlineUnlessNamed(request) : request;
    const source = { path: task.from ?? request.source?.path, ref: task.ref };
    return prepareTemplate(run.context, { ...terms, secrets: undefined, git: undefined, source }, SILENT).catch(
      (thrown) => {
        // A set-up that failed would fail again for each backend. Anything else may pass.
        if (TangleError.from(thrown).code !== "SETUP_FAILED") made.delete(task.id);
        throw thrown;
      },
    );
  }
  return (task) => (hasOwnSource(task) ? made.getOrInsertComputed(task.id, () => make(task)) : run.template());
}

/** Where build tools keep compiled copies of the project's own code. */
const TOOL_CACHES = [".cache", ".vite", ".vite-temp", ".vitest", ".tmp"];

/** Dependencies that were installed today may hold today's code, which is the answer to a task at an older commit. */
export async function removeToolCaches({ pool, caller, signal }: Context, sandbox: SandboxRecord): Promise<void> {
  const { dependencyLayer, excluded } = sandbox.template.snapshot;
  const caches = excluded
    .filter((path) => nameOf(path) === "node_modules")
    .flatMap((path) => TOOL_CACHES.map((name) => `${path}/${name}`))
    .filter((path) => layerHas(dependencyLayer, path));
  if (caches.length === 0) return;
  const exitCode = await pool.use(sandbox, caller, (guest) =>
    new Job(guest, { argv: ["rm", "-rf", "--", ...caches], cwd: guest.layout.workspace }).wait(() => {}, signal),
  );
  if (exitCode !== 0) throw new TangleError("SETUP_FAILED", `${caches[0]} could not be kept from the agent`);
}
