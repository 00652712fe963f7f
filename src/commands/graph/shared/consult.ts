// A conversation with one agent outside any run, in a sandbox and under a budget that last only as long.

import type { Budget, BudgetState } from "../../../api/budget.ts";
import { type Cost, noCost, sumCosts, usageOf } from "../../../api/usage.ts";
import { status } from "../../../cli/progress.ts";
import { call } from "../../../client/call.ts";
import { type Client, withSignal } from "../../../client/client.ts";
import { runPrompt } from "../../../client/prompt.ts";
import { deleteSandbox } from "../../../client/sandboxes.ts";
import type { AgentNode } from "../../../formats/graph/graph.ts";
import type { SeatPool } from "../../../graph/seats/seats.ts";

const TURN_TIMEOUT_MS = 15 * 60_000;

export interface Consulting {
  node: AgentNode;
  seats: SeatPool;
  budget: Budget;
  /** Makes the sandbox that the agent looks around in, which is deleted afterwards. */
  createSandbox(): Promise<{ id: string }>;
}

export interface Consultant extends AsyncDisposable {
  /** A turn may move to another seat, which does not remember the conversation. The cost is of all turns so far. */
  ask(promptFor: (seat: string, remembers: boolean) => string): Promise<Cost & { text: string; seat: string }>;
  spent(): Promise<BudgetState["spent"]>;
}

const onWait = (until: Date): void => status.warn(`Every seat is at its usage limit until ${until.toLocaleString()}`);

export async function consult(client: Client, { node, seats, budget, createSandbox }: Consulting): Promise<Consultant> {
  const signal = client.signal ?? new AbortController().signal;
  // Ctrl-C must not cancel the tidying.
  const tidier = withSignal(client, undefined);
  await using opening = new AsyncDisposableStack();
  const { id: budgetId } = await call(client, "POST /v1/budgets", { body: budget });
  const params = { id: budgetId };
  opening.defer(async () => void (await call(tidier, "DELETE /v1/budgets/{id}", { params }).catch(() => {})));
  const { id: sandboxId } = await createSandbox();
  opening.defer(() => deleteSandbox(tidier, sandboxId).catch(() => {}));
  const cleanUp = opening.move();
  let conversation: { seat: string; sessionId?: string } | undefined;
  let cost = noCost();

  return {
    async ask(promptFor) {
      for (;;) {
        const seat = await seats.take(node, { preferred: conversation?.seat, signal, onWait });
        const { label, ...terms } = seat;
        const sessionId = label === conversation?.seat ? conversation.sessionId : undefined;
        const prompt = promptFor(label, sessionId !== undefined);
        const request = { ...terms, text: prompt, sessionId, budgetId, timeoutMs: node.timeoutMs ?? TURN_TIMEOUT_MS };
        const { result, failure } = await runPrompt(client, sandboxId, request);
        cost = sumCosts(cost, { usage: result.usage ?? usageOf(), costUsd: result.costUsd });
        const text = result.response ?? "";
        if (failure && (await seats.recover(node, seat, failure))) continue;
        if (failure) throw failure;
        conversation = { seat: label, sessionId: result.sessionId };
        return { text, seat: label, ...cost };
      }
    },
    spent: async () => (await call(client, "GET /v1/budgets/{id}", { params })).spent,
    [Symbol.asyncDispose]: () => cleanUp.disposeAsync(),
  };
}
