import { VerifyRequest } from "../../../api/prompt.ts";
import { TangleError } from "../../../base/errors.ts";
import { verifyChanges } from "../../../engine/sandboxes/verify.ts";
import { findChanges } from "../../../engine/store/changes.ts";
import { describeMatch, holds, valueAt } from "../../../formats/graph/match.ts";
import { checkedBy, outputOf, type Scope } from "../../../graph/run/visit.ts";
import { markedFiles } from "../../../workspace/changes/merge.ts";
import { type Done, inputOf, type Step, validRequest } from "./step.ts";

function checkResults(scope: Scope): void {
  const { when = [], describe } = scope.flow.check;
  for (const match of when) {
    const document = checkedBy(match, scope);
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
  const { context, signal, template, state, visit } = step;
  const { scope } = visit;
  const { changesId, conflicts } = await inputOf(step);
  step.begin();
  step.outcome.changesId = changesId;
  const everConflicted = [...state.workByVisit.values()].some(({ merged }) => merged?.conflicts.length);
  const { snapshot, changes } = findChanges(context, changesId);
  const marked = everConflicted ? await markedFiles({ gitDir: snapshot.store }, changes.result) : [];
  const unresolved = new Set([...conflicts, ...marked]);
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
    const request = validRequest(VerifyRequest, { ...command, ...protection });
    const verification = await verifyChanges({ ...context, signal }, template, changes, request, () => {});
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
