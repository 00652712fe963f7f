// Having an agent write a graph file, and correct it until it is accepted.
import MANUAL from "../../../../docs/graph-format.md" with { type: "text" };
import type { Budget, BudgetState } from "../../../api/budget.ts";
import { TangleError } from "../../../base/errors.ts";
import type { Client } from "../../../client/client.ts";
import type { AgentNode } from "../../../formats/graph/graph.ts";
import { type Consulting, consult } from "./consult.ts";

const MAX_CORRECTIONS = 3;
export const DESIGN_BUDGET: Budget = { maxTokens: 500_000, maxIterations: 60 };
const CORRECTABLE = ["GRAPH_INVALID", "GRAPH_PARAM_INVALID"];
const ANSWER_FORM = "Answer with the whole graph file in one ```yaml code fence. Write no files.";

/** The node to find a seat for. */
export const DESIGNER: AgentNode = { kind: "agent", id: "designer" };

export interface DesignRequest<Accepted> extends Omit<Consulting, "node"> {
  /** What to write. The manual and the form of the answer are added. */
  brief: string;
  /** GRAPH_INVALID and GRAPH_PARAM_INVALID go back to the agent. */
  accept(text: string): Accepted | Promise<Accepted>;
  onTurn(seat: string, refusal: TangleError | undefined): void;
}

/** The last code fence that looks like a graph. A fence that is indented further is part of a prompt inside it. */
export function graphTextIn(answer: string): string {
  const fences = [...answer.replaceAll("\r\n", "\n").matchAll(/^( *)(`{3,})[\w ]*\n([\s\S]*?)^\1\2 *$/gm)];
  const [, indent, , body] = fences.findLast((fence) => /\bnodes"?\s*:/.test(fence[3] ?? "")) ?? [];
  return `${(body?.replace(new RegExp(`^${indent}`, "gm"), "") ?? answer).trimEnd()}\n`;
}

export async function askForGraph<Accepted>(
  client: Client,
  { brief, accept, onTurn, ...consulting }: DesignRequest<Accepted>,
): Promise<{ text: string; accepted: Accepted; spent: BudgetState["spent"] }> {
  await using agent = await consult(client, { ...consulting, node: DESIGNER });
  const opening = `${brief}\n\n${ANSWER_FORM}\n\n<manual>\n${MANUAL}</manual>`;
  let refused: { text: string; refusal: TangleError } | undefined;

  function promptFor(seat: string, remembers: boolean): string {
    onTurn(seat, refused?.refusal);
    if (!refused) return opening;
    const recap = remembers ? "" : `${opening}\n\nAn earlier answer was:\n${refused.text}\n`;
    return `${recap}That graph was refused:\n${refused.refusal.advice.cause}\n\nCorrect it. ${ANSWER_FORM}`;
  }

  for (let corrections = 0; ; corrections++) {
    const text = graphTextIn((await agent.ask(promptFor)).text);
    try {
      return { text, accepted: await accept(text), spent: await agent.spent() };
    } catch (refusal) {
      if (!(refusal instanceof TangleError && CORRECTABLE.includes(refusal.code))) throw refusal;
      refused = { text, refusal };
      if (corrections < MAX_CORRECTIONS) continue;
      throw new TangleError("GRAPH_INVALID", `The agent's graph is not valid after ${MAX_CORRECTIONS} corrections`, {
        cause: refusal.advice.cause,
        nextStep: "Say what you want more exactly, or choose a stronger --seat.",
        details: { ...refusal.advice.details, text },
      });
    }
  }
}

export function designBrief(intent: string, params: Record<string, string>): string {
  const names = Object.keys(params);
  return [
    `Design a graph of coding agents that does this:\n\n<intent>\n${intent}\n</intent>\n`,
    "Do not do the work yourself. Your folder is a copy of the one that the graph will run on: look at it if you need to, such as for its test command.",
    "Use as few nodes as do the job well. Give each agent its instructions in its profile, and an `output` schema if an edge reads its answer. Prefer a command to an agent's word for the check. Add a gate only if the intent asks for a person's decision.",
    "Allow about 300000 tokens for each visit to an agent. Leave out `seat` and `needs`, and give profiles only a `prompt`.",
    names.length > 0
      ? `Declare the parameters ${names.join(", ")}. Any other needs a default.`
      : "Every parameter needs a default.",
  ].join("\n");
}
