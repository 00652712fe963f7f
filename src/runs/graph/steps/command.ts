import type { CommandResult } from "../../../api/graph/report.ts";
import { TangleError } from "../../../base/errors.ts";
import { DEFAULTS } from "../../../base/names.ts";
import { type CommandNode, checkedIn, indexOf } from "../../../formats/graph/graph.ts";
import { holds } from "../../../formats/graph/match.ts";
import { taskFor } from "../../../graph/run/state.ts";
import type { Visit } from "../../../graph/run/visit.ts";
import { chooseRoute } from "../../../graph/run/walk.ts";
import { lastWords } from "../step-sandbox.ts";
import {
  attemptId,
  type Done,
  filesAfter,
  inputOf,
  keepUnfinished,
  leftUnresolved,
  type Step,
  wasCutShort,
} from "./step.ts";

function checkAccepts({ node, scope }: Visit, result: CommandResult): boolean {
  const own = checkedIn(scope.flow).filter((test) => test.node === node.id);
  return own.length > 0 && own.every((test) => holds(test, result));
}

/** Whether the graph looks at a failed command's result, or hands it to somebody who will. */
function expectsFailure(visit: Visit, result: CommandResult): boolean {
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

export async function runCommandStep(step: Step<CommandNode>): Promise<Done> {
  const { state, visit, sandbox, signal } = step;
  const input = await inputOf(step);
  const earlier = wasCutShort(step) ? (await sandbox.reclaim())?.steps.command : undefined;
  let result = earlier?.id === attemptId(step) ? earlier.result : undefined;
  if (!result) {
    step.begin();
    await sandbox.prepare(signal, input.changesId);
    result = await sandbox
      .run(signal, {
        id: attemptId(step),
        command: visit.node.run,
        stdin: `${JSON.stringify(taskFor(visit, input))}\n`,
        env: { TANGLE_RUN_ID: state.id, TANGLE_VISIT: visit.id },
        timeoutMs: visit.node.timeoutMs ?? DEFAULTS.verifyTimeoutMs,
      })
      .catch((thrown) => keepUnfinished(step, thrown));
  }
  const { changesId } = await sandbox.checkpoint();
  step.outcome.changesId = changesId;
  if (!result.ok && !expectsFailure(visit, result))
    throw new TangleError("COMMAND_FAILED", `The command failed with exit code ${result.exitCode}`, {
      cause: lastWords(result),
    });
  const conflicts = await leftUnresolved(step, input, changesId);
  return { result, changesId: filesAfter(result.stdout, input, changesId), conflicts };
}
