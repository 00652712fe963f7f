// Whether the answers that a user gives fit a graph's gates.
import { TangleError } from "../../base/errors.ts";
import type { Flow } from "../../formats/graph/graph.ts";
import type { GateAnswer } from "./entries.ts";
import { allNodes } from "./flow-index.ts";
import type { RunState } from "./state.ts";
import { resumeCommand, verdictOf } from "./verdict.ts";

export function checkAnswers(graph: Flow, answers: GateAnswer[]): void {
  const gates = allNodes(graph).filter((node) => node.kind === "gate");
  for (const { gate, choice } of answers) {
    const nodeId = gate.replace(/^.*\/|#\d+$/g, "");
    const choices = gates.flatMap((node) => (node.id === nodeId ? node.choices : []));
    if (choices.includes(choice)) continue;
    if (choices.length > 0)
      throw new TangleError("GATE_CHOICE_INVALID", `"${choice}" is no choice of gate ${gate}`, {
        cause: `it has ${choices.join(", ")}`,
      });
    const cause = gates.length > 0 ? `it has ${gates.map(({ id }) => id).join(", ")}` : "it has none";
    throw new TangleError("GATE_CHOICE_INVALID", `The graph has no gate ${gate}`, { cause });
  }
}

/** An answer must not go to whichever of a map's items happens to be first. */
export function refuseAmbiguous(state: RunState, answers: GateAnswer[]): void {
  const { waiting } = verdictOf(state, false);
  for (const { gate, choice } of answers) {
    const visits = waiting.filter(({ node }) => node.id === gate).map(({ id }) => id);
    if (visits.length < 2) continue;
    throw new TangleError("GATE_CHOICE_INVALID", `${visits.length} visits wait at gate ${gate}`, {
      cause: visits.slice(0, 10).join(", "),
      nextStep: "Name the one to answer.",
      fix: resumeCommand(state, "--param", `gate.${visits[0]}=${choice}`),
    });
  }
}
