import { checkError } from "../../../api/proof.ts";
import { VerifyRequest } from "../../../api/verification.ts";
import { TangleError } from "../../../base/errors.ts";
import { verifyChanges } from "../../../engine/checks/verify.ts";
import { findChanges } from "../../../engine/store/changes.ts";
import { agentsOf, type Flow } from "../../../formats/graph/graph.ts";
import { describeMatch, holds, valueAt } from "../../../formats/graph/match.ts";
import type { Plan } from "../../../graph/run/request.ts";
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

/** A flow with no agents, or one item of a map, may well change nothing. */
export function checkOf({ graph, protection }: Plan, flow: Flow = graph): VerifyRequest | undefined {
  const allowEmpty = protection?.allowEmpty || flow !== graph || agentsOf(graph).length === 0 || undefined;
  return flow.check.command && validRequest(VerifyRequest, { ...flow.check.command, ...protection, allowEmpty });
}

/** All that the graph asks of its nodes, in which a part that its check lacks may be named. */
export const taskOf = ({ graph: { check, ...asked } }: Plan): string => JSON.stringify(asked);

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
  const request = checkOf(state.plan, scope.flow);
  if (request) {
    const task = taskOf(state.plan);
    const verification = await verifyChanges({ ...context, signal }, template, changes, request, { task });
    step.outcome.verification = verification;
    const cause =
      verification.exitCode === 0 ? undefined : verification.output.trim().split("\n").slice(-10).join("\n");
    const nextStep = verification.testsChanged && "Read the changes to the tests. --accept-tests passes such work.";
    if (!verification.passed) throw checkError(verification, { cause: cause || undefined, nextStep });
  }
  return { result: outputOf(scope), changesId };
}
