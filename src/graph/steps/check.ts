import { TangleError } from "../../base/errors.ts";
import { listConflicts, verifyChanges } from "../../client/driving.ts";
import { describeMatch, holds, valueAt } from "../../formats/graph/match.ts";
import { outputOf, type Scope } from "../run/visit.ts";
import { inputOf } from "./files.ts";
import type { Done, Step } from "./step.ts";

function checkResults(scope: Scope): void {
  const { when = [], describe } = scope.flow.check;
  const output = outputOf(scope);
  for (const match of when) {
    const document = match.node ? scope.latest.get(match.node)?.finished?.result : output;
    if (holds(match, document)) continue;
    const found = JSON.stringify(valueAt(document, match.pointer))?.slice(0, 200) ?? "nothing";
    throw new TangleError("VERIFY_FAILED", describe ? `The check (${describe}) failed` : "The check failed", {
      cause: `it wants ${describeMatch(match)}, and found ${found}`,
      details: { match, missing: valueAt(document, match.pointer) === undefined },
    });
  }
}

/** Its command runs as `--verify` does: in a sandbox that no agent touched, with the source's tests put back. */
export async function runCheckStep(step: Step): Promise<Done> {
  const { client, stoppable, state, visit } = step;
  const { scope } = visit;
  const { changesId, conflicts } = await inputOf(step);
  await step.begin();
  step.outcome.changesId = changesId;
  const everConflicted = [...state.efforts.values()].some(({ merged }) => merged?.conflicts.length);
  const unresolved = new Set([...conflicts, ...(everConflicted ? await listConflicts(client, changesId) : [])]);
  if (unresolved.size > 0) {
    throw new TangleError("MERGE_CONFLICT", "Parallel branches' changes conflict", {
      cause: `nothing resolved ${[...unresolved].join(", ")}`,
      nextStep: "Join the branches at an agent, or at a command that resolves the conflicts in its task.",
    });
  }
  checkResults(scope);
  const { command } = scope.flow.check;
  if (command) {
    const protection = state.plan.protection ?? { protect: [], protectDefaults: true };
    const verification = await verifyChanges(stoppable, changesId, { ...command, ...protection });
    const { passed, exitCode, setupFailure, output } = verification;
    step.outcome.verification = verification;
    if (!passed) {
      const how = exitCode === null ? "did not finish in time" : `failed with exit code ${exitCode}`;
      const cause = output.trim().split("\n").slice(-10).join("\n") || undefined;
      const what = setupFailure ?? `The check (${command.command}) ${how}`;
      throw new TangleError(exitCode === null ? "VERIFY_TIMEOUT" : "VERIFY_FAILED", what, { cause });
    }
  }
  return { result: outputOf(scope), changesId };
}
