// One turn of a worker or a supervising agent: on the plan's agent, or on a seat of its role.

import { type PromptOutcome, type PromptUpdate, withFailure } from "../../api/prompt-fold.ts";
import type { Client } from "../../client/client.ts";
import { type PromptRequest, runPrompt } from "../../client/prompt.ts";
import { roleOf } from "./roles.ts";
import type { Run, Worker } from "./state.ts";

export interface RoleOutcome extends PromptOutcome {
  /** The seat was at fault, and the turn is to start again. */
  retries?: boolean;
}

export async function promptAs(
  client: Client & { signal: AbortSignal },
  run: Run,
  { worker, sandboxId }: { worker?: Worker; sandboxId: string },
  request: PromptRequest,
  onUpdate: (update: PromptUpdate) => void,
): Promise<RoleOutcome> {
  const role = roleOf(run, worker);
  if (!role) {
    const { harness: type, model } = run.plan;
    return runPrompt(
      client,
      sandboxId,
      { ...request, backend: { type, model: model ? { model } : undefined } },
      onUpdate,
    );
  }
  const before = (worker ?? run).seat;
  const seat = await role.takeSeat(before, client.signal);
  if (seat.label !== before) await run.record({ type: "seated", workerId: worker?.workerId, seat: seat.label });
  // A conversation cannot move between seats, so a new one is told what went before.
  const earlier =
    seat.label === before ? [] : (worker?.turns.filter(({ cause }) => cause).map(({ text }) => text) ?? []);
  const turn = {
    ...request,
    ...seat.terms,
    text: [...new Set([...earlier, request.text, role.instructions])].filter(Boolean).join("\n\n"),
    sessionId: `${request.sessionId}-${Bun.SHA256.hash(seat.label, "hex").slice(0, 8)}`,
    budgetId: run.cast?.budgetId,
    timeoutMs: role.timeoutMs ?? request.timeoutMs,
  };
  const { result, failure: reported } = await runPrompt(client, sandboxId, turn, onUpdate);
  const failure = reported ?? seat.failureIn(result.response ?? "");
  if (!failure) return { result };
  // Once the result is in, nothing is left to try again.
  return { ...withFailure(result, failure), retries: !run.ending && (await seat.recover(failure)) };
}
