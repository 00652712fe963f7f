import { TangleError } from "../../base/errors.ts";
import { Allowance } from "../budget/allowance.ts";
import type { Context } from "../engine.ts";
import type { TurnPlan } from "./plan.ts";

/** The turn's shared budget, or else its own. Its own is stored, so resuming after a crash does not refill it. */
export function allowanceFor(
  { ledger }: Pick<Context, "ledger">,
  { request, sandbox, agent }: TurnPlan,
  executionId: string,
): Allowance | undefined {
  const sharedId = request.budgetId;
  if (sharedId && request.budget)
    throw new TangleError("VALIDATION_ERROR", "A turn takes budget or budgetId, not both");
  if (!sharedId && !request.budget) return undefined;
  if (request.budget) ledger.open({ id: executionId, ownerId: sandbox.id }, request.budget);
  const allowance = new Allowance(ledger, sharedId ?? executionId);
  if (!agent.login || !allowance.capsDollars) return allowance;
  throw new TangleError("PRICE_UNKNOWN", `--max-spend-usd cannot be held on ${agent.harness.id}'s login`, {
    cause: "a subscription puts no price on a turn",
    nextStep: "Use --max-tokens, or an API key.",
  });
}
