// Having an agent write a graph file, and correct it until it is accepted.
import MANUAL from "../../docs/graph-format.md" with { type: "text" };
import { deleteBudget, getBudget, openBudget } from "../client/budgets.ts";
import { type Client, createClient } from "../client/client.ts";
import { runPrompt } from "../client/prompt.ts";
import { deleteSandbox } from "../client/sandboxes.ts";
import type { Budget, BudgetState } from "../contract/budget.ts";
import { TangleError } from "../contract/errors.ts";
import type { AgentNode } from "../contract/graph/graph.ts";
import type { Seats } from "./seats.ts";

const MAX_CORRECTIONS = 3;
const TURN_TIMEOUT_MS = 15 * 60_000;
export const DESIGN_BUDGET: Budget = { maxTokens: 500_000, maxIterations: 60 };
const CORRECTABLE = ["GRAPH_INVALID", "GRAPH_PARAM_INVALID"];
const ANSWER_FORM = "Answer with the whole graph file in one ```yaml code fence. Write no files.";

/** The node to find a seat for. */
export const DESIGNER: AgentNode = { kind: "agent", id: "designer" };

export interface GraphRequest<Accepted> {
  /** What to write. The manual and the form of the answer are added. */
  brief: string;
  seats: Seats;
  /** Makes the sandbox that the agent looks around in, which is deleted afterwards. */
  createSandbox(): Promise<{ id: string }>;
  /** GRAPH_INVALID and GRAPH_PARAM_INVALID go back to the agent. */
  accept(text: string): Accepted | Promise<Accepted>;
  budget?: Budget;
  onTurn?(seat: string, refusal: TangleError | undefined): void;
  onWait?(until: Date): void;
}

export interface WrittenGraph<Accepted> {
  text: string;
  accepted: Accepted;
  spent: BudgetState["spent"];
}

/** The last code fence that looks like a graph. A fence that is indented further is part of a prompt inside it. */
export function graphTextIn(answer: string): string {
  const fences = [...answer.replaceAll("\r\n", "\n").matchAll(/^( *)(`{3,})[\w ]*\n([\s\S]*?)^\1\2 *$/gm)];
  const [, indent, , body] = fences.findLast((fence) => /\bnodes"?\s*:/.test(fence[3] ?? "")) ?? [];
  return `${(body?.replace(new RegExp(`^${indent}`, "gm"), "") ?? answer).trimEnd()}\n`;
}

export async function askForGraph<Accepted>(
  client: Client,
  { brief, seats, createSandbox, accept, budget = DESIGN_BUDGET, onTurn, onWait = () => {} }: GraphRequest<Accepted>,
): Promise<WrittenGraph<Accepted>> {
  const signal = client.signal ?? new AbortController().signal;
  // Ctrl-C must not cancel the tidying.
  const tidier = createClient(client.target);
  await using cleanUp = new AsyncDisposableStack();
  const { id: budgetId } = await openBudget(client, budget);
  cleanUp.defer(async () => void (await deleteBudget(tidier, budgetId).catch(() => {})));
  const { id: sandboxId } = await createSandbox();
  cleanUp.defer(() => deleteSandbox(tidier, sandboxId).catch(() => {}));

  const opening = `${brief}\n\n${ANSWER_FORM}\n\n<manual>\n${MANUAL}</manual>`;
  let conversation: { seat: string; sessionId?: string } | undefined;
  let refused: { text: string; refusal: TangleError } | undefined;

  async function takeTurn(): Promise<string> {
    for (;;) {
      const seat = await seats.take(DESIGNER, { preferred: conversation?.seat, signal, onWait });
      const sessionId = seat.label === conversation?.seat ? conversation.sessionId : undefined;
      const correction = `That graph was refused:\n${refused?.refusal.advice.cause}\n\nCorrect it. ${ANSWER_FORM}`;
      // Another seat has not seen the conversation.
      const recap = sessionId ? "" : `${opening}\n\nAn earlier answer was:\n${refused?.text}\n`;
      onTurn?.(seat.label, refused?.refusal);
      const { result, failure } = await runPrompt(client, sandboxId, {
        text: refused ? recap + correction : opening,
        backend: seat.backend,
        sessionId,
        budgetId,
        timeoutMs: TURN_TIMEOUT_MS,
      });
      const answer = result.response ?? "";
      const setback = failure ?? seats.noticeIn(answer);
      if (setback && (await seats.recover(DESIGNER, seat, setback))) continue;
      if (setback) throw setback;
      conversation = { seat: seat.label, sessionId: result.sessionId };
      return graphTextIn(answer);
    }
  }

  for (let corrections = 0; ; corrections++) {
    const text = await takeTurn();
    try {
      return { text, accepted: await accept(text), spent: (await getBudget(client, budgetId)).spent };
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
  const names = Object.keys(params).filter((name) => !name.startsWith("gate."));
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
