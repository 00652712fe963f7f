import type { Budget, BudgetState } from "../../api/budget.ts";
import type { SupervisorPlan } from "../../api/supervisor.ts";

/** Without --max-workers, two workers fit at once. */
const DEFAULT_SHARE = 0.4;
/** Never reserved for a worker, so that the supervisor can still wait for it and submit. */
const HEADROOM = 0.1;
/** While others have something to refund, waiting beats starting on less than this much of a share. */
const LEAST_PART = 0.25;

/** What a worker's next turn reserves, or nothing if too little is free. */
export function shareOf(plan: SupervisorPlan, { free }: BudgetState, othersRunning: boolean): Budget | undefined {
  const part = (max: number, left: number | null): number => {
    const whole = Math.max(1, Math.floor(plan.maxWorkers ? max / plan.maxWorkers : max * DEFAULT_SHARE));
    const granted = Math.min(whole, (left ?? max) - Math.ceil(max * HEADROOM));
    return othersRunning && granted < whole * LEAST_PART ? 0 : granted;
  };
  const maxTokens = part(plan.maxTokens, free.tokens);
  const maxIterations = part(plan.maxIterations, free.iterations);
  return maxTokens > 0 && maxIterations > 0 ? { maxTokens, maxIterations } : undefined;
}
