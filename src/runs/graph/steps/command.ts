import type { CommandResult, ScriptResult } from "../../../api/graph/report.ts";
import { TangleError } from "../../../base/errors.ts";
import { DEFAULTS } from "../../../base/names.ts";
import { strictScript } from "../../../engine/checks/strict-script.ts";
import { inSeconds, withDeadline } from "../../../engine/deadline.ts";
import { Job } from "../../../engine/sandboxes/job.ts";
import { bufferOutput } from "../../../engine/sandboxes/output.ts";
import { type CommandNode, checkedIn, indexOf } from "../../../formats/graph/graph.ts";
import { holds } from "../../../formats/graph/match.ts";
import { type Input, taskFor } from "../../../graph/run/state.ts";
import type { Visit } from "../../../graph/run/visit.ts";
import { chooseRoute } from "../../../graph/run/walk.ts";
import type { StepCommand } from "../step-sandbox.ts";
import { checkNodeCommand } from "./check-node.ts";
import {
  attemptId,
  type Done,
  filesAfter,
  inputOf,
  keepUnfinished,
  leftUnresolved,
  type Step,
  visitEnv,
  wasCutShort,
} from "./step.ts";

const KEPT_OUTPUT_BYTES = 256 * 1024;

const lastWords = ({ stdout, stderr }: Pick<ScriptResult, "stdout" | "stderr">): string | undefined =>
  (stderr.trim() || stdout.trim()).split("\n").slice(-15).join("\n").slice(-2000) || undefined;

function checkAccepts({ node, scope }: Visit, result: ScriptResult): boolean {
  const own = checkedIn(scope.flow).filter((test) => test.node === node.id);
  return own.length > 0 && own.every((test) => holds(test, result));
}

/** Whether the graph looks at a failed command's result, or hands it to somebody who will. */
function expectsFailure(visit: Visit, result: ScriptResult): boolean {
  const { nodes, exits } = indexOf(visit.scope.flow);
  const own = exits.get(visit.node.id) ?? [];
  if (own.length === 0) return checkAccepts(visit, result);
  const { taken, capped } = chooseRoute(visit, result);
  const edge = taken?.edge ?? capped;
  if (edge?.kind !== "routes") return false;
  // A last route with no condition stands for whatever the others do not match.
  if (edge.when || own.length > 1) return true;
  if (!("nodes" in edge.to)) return checkAccepts(visit, result);
  return edge.from.length > 1 || edge.to.nodes.every((id) => nodes.get(id)?.kind !== "command");
}

function scriptCommand(step: Step<CommandNode>, task: unknown): StepCommand {
  const { run, timeoutMs = DEFAULTS.verifyTimeoutMs } = step.visit.node;
  return async (guest, unstarted) => {
    if (unstarted) return { ok: false, exitCode: 1, stdout: "", stderr: unstarted.summary };
    const output = bufferOutput(KEPT_OUTPUT_BYTES);
    const late = `The command did not finish in ${inSeconds(timeoutMs)}`;
    const expired = (): TangleError => new TangleError("TIMEOUT", late, { cause: lastWords(output.read()) });
    const job = Job.shell(guest, strictScript(run), { env: visitEnv(step, guest), stdin: true });
    // A command need not read its task.
    job.write(Buffer.from(`${JSON.stringify(task)}\n`)).then(
      () => job.endInput(),
      () => {},
    );
    const exitCode = await withDeadline(step.signal, timeoutMs, expired, (cut) => job.wait(output.add, cut));
    return { ok: exitCode === 0, exitCode, ...output.read() };
  };
}

async function runCommand(step: Step<CommandNode>, input: Input): Promise<CommandResult> {
  const { visit, sandbox, signal } = step;
  step.begin();
  await sandbox.prepare(signal, input.changesId);
  const command = (visit.node.check ? checkNodeCommand : scriptCommand)(step, taskFor(visit, input));
  return sandbox.run(signal, attemptId(step), command).catch((thrown) => keepUnfinished(step, thrown));
}

async function resultOf(step: Step<CommandNode>, input: Input): Promise<CommandResult> {
  const earlier = wasCutShort(step) ? (await step.sandbox.reclaim())?.steps.command : undefined;
  if (earlier?.id === attemptId(step)) return earlier.result;
  const { work } = step.context;
  await work.holdIfDraining(step.signal);
  return work.trackCostly(runCommand(step, input));
}

export async function runCommandStep(step: Step<CommandNode>): Promise<Done> {
  const { visit, sandbox } = step;
  const input = await inputOf(step);
  const result = await resultOf(step, input);
  const { changesId } = await sandbox.checkpoint();
  step.outcome.changesId = changesId;
  if ("ok" in result && !result.ok && !expectsFailure(visit, result))
    throw new TangleError("COMMAND_FAILED", `The command failed with exit code ${result.exitCode}`, {
      cause: lastWords(result),
    });
  const conflicts = await leftUnresolved(step, input, changesId);
  return { result, changesId: filesAfter("ok" in result ? result.stdout : result.json, input, changesId), conflicts };
}
