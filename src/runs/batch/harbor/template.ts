// Whether a batch of Harbor tasks can run, and the sandbox that each task gets.
import type { HarborTask } from "../../../api/batch/harbor.ts";
import { isControl } from "../../../api/batch/names.ts";
import type { BatchRequest } from "../../../api/batch/request.ts";
import { TangleError } from "../../../base/errors.ts";
import { definedIn } from "../../../base/fields.ts";
import type { RuntimeId } from "../../../base/names.ts";
import { type PreparedTask, SILENT } from "../../../drivers/driver.ts";
import { chooseDriver, driverFor } from "../../../drivers/registry.ts";
import type { Context } from "../../../engine/engine.ts";
import { planTemplate } from "../../../engine/sandboxes/create.ts";
import { limitOf, networkOf } from "../../../engine/sandboxes/network.ts";
import type { SandboxTemplate, TemplatePlan } from "../../../engine/store/templates.ts";
import type { ActiveRun } from "../../kind.ts";
import type { BatchKind } from "../records.ts";

export type TaskTemplate = SandboxTemplate & Pick<PreparedTask, "copies" | "folders">;

const MAX_PROBLEMS = 10;
const NO_IMAGE =
  "On the local runtime this machine's tools stand in for each task's FROM image, and nothing runs as root. A verdict may differ from Harbor's where those matter.";

/** Only an image gives Harbor's own verdict, so `local` has to be asked for. */
export const runtimeOf = ({ caller }: Context, { runtime, tasks }: BatchRequest): RuntimeId | undefined =>
  runtime ?? (tasks.some(({ harbor }) => harbor) && !caller.TANGLE_RUNTIME ? "docker" : undefined);

function refuse(cause: string, nextStep: string): never {
  throw new TangleError("UNSUPPORTED", "These Harbor tasks cannot be run", { cause, nextStep });
}

/** Refuses what cannot be honoured. The plan has no image: each task's is made when it is first needed. */
export async function planHarbor(context: Context, request: BatchRequest): Promise<TemplatePlan> {
  const { tasks, backends, resources = {} } = request;
  if (context.remote)
    refuse("a server cannot read your folders, and runs only the images that it offers", "Add --local.");
  if (!tasks.every(({ harbor }) => harbor)) refuse("the batch has other tasks too", "Run those in another batch.");
  const flags = {
    "--from": request.source ?? request.git ?? tasks.some(({ ref, from }) => ref || from),
    "--verify": request.verify ?? tasks.some((task) => task.verify || task.testPatch || task.solution),
    "--setup": request.setup,
    "--service": request.services,
    "--environment": request.environment,
    "--persistent": request.persistent,
  };
  const given = Object.entries(flags).flatMap(([flag, value]) => (value ? flag : []));
  if (given.length > 0)
    refuse(`each has its own files, image and tests, so ${given.join(", ")} cannot be honoured`, "Leave that out.");
  const driver = chooseDriver(runtimeOf(context, request), context.caller);
  if (!driver.prepareTask)
    refuse(`the ${driver.id} runtime cannot give a task its own machine`, "Use --runtime docker.");
  const unsolved = backends.some(({ type }) => type === "oracle") && tasks.find(({ harbor }) => !harbor?.hasSolution);
  if (unsolved)
    refuse(`${unsolved.harbor?.folder} has no solution/solve.sh for the oracle`, "Leave out that task, or oracle.");
  const unfit = tasks.flatMap(({ harbor }) => (typeof harbor?.local === "string" ? harbor.local : []));
  if (driver.usesHostTools && unfit.length > 0) {
    const more = unfit.length > MAX_PROBLEMS ? [`and ${unfit.length - MAX_PROBLEMS} more`] : [];
    refuse([...unfit.slice(0, MAX_PROBLEMS), ...more].join("\n"), "Use --runtime docker.");
  }
  const network = await networkOf({ network: request.network, egressPolicy: request.egressPolicy });
  driver.accept({ resources, network });
  await driver.check(context.caller, context.home);
  // This is for its empty snapshot, and `host` has no image to get first.
  const empty = await planTemplate(context, { runtime: "host", env: request.env }, SILENT);
  return { ...empty, runtime: driver.id, resources, network, warnings: driver.usesHostTools ? [NO_IMAGE] : [] };
}

/** The user's flags win over the task's own settings. */
export async function harborTemplate(
  run: ActiveRun<BatchKind>,
  request: BatchRequest,
  task: HarborTask,
): Promise<TaskTemplate> {
  const plan = run.record.template as TemplatePlan;
  const { context } = run;
  const hasAgents = request.backends.some(({ type }) => !isControl(type));
  const wanted = { ...task, hasAgents, buildsOffline: Boolean(limitOf(plan.network)) };
  const preparing = driverFor(plan.runtime).prepareTask?.(wanted, { ...context, progress: SILENT });
  const { env, ...prepared } = await (preparing as Promise<PreparedTask>).catch((thrown) => {
    context.signal.throwIfAborted();
    // It is this task's alone, and would fail in the same way for each backend.
    const { message, advice } = TangleError.from(thrown);
    const isLate = thrown instanceof DOMException && thrown.name === "TimeoutError";
    throw new TangleError(
      "SETUP_FAILED",
      isLate ? "Its image was not ready within build_timeout_sec" : message,
      advice,
    );
  });
  // A host that only the task names must not be one of the user's own.
  const own = task.network.allowHosts.length > 0 ? { ...task.network, privateHosts: [] } : task.network;
  return {
    ...plan,
    ...prepared,
    dependencies: { excluded: [] },
    network: request.network || request.egressPolicy ? plan.network : own,
    resources: { ...task.resources, ...definedIn(plan.resources) },
    env: { ...env, ...task.env, ...plan.env },
  };
}
