import { addCost, addUsage, type Usage } from "../../api/usage.ts";
import type { SessionCost } from "../../harnesses/harness.ts";
import type { Spend } from "../gateway/prices.ts";
import type { ExecutionRecord } from "../store/store.ts";

export interface AgentReport {
  usage: Usage;
  /** The agent's running total for the session, before and after this turn. Given only where it can be trusted. */
  cost?: { before?: SessionCost; after: SessionCost };
}

/** Adds what one run of an agent spends to its execution. */
export class Bill {
  /** Models that were used and have no price. */
  readonly unpriced = new Set<string>();
  private readonly opening: { costUsd: number | null; tokens: number };
  private metered = false;
  private uncounted = false;

  /** A subscription puts no price on a turn. */
  constructor(
    private readonly execution: ExecutionRecord,
    private readonly onSubscription = false,
  ) {
    if (onSubscription) execution.costUsd = null;
    this.opening = { costUsd: execution.costUsd, tokens: execution.usage.totalTokens };
  }

  openCall(): void {
    this.metered = true;
    this.execution.openCalls = (this.execution.openCalls ?? 0) + 1;
  }

  closeCall({ model, usage, costUsd, counted }: Spend): void {
    const { execution } = this;
    execution.openCalls = (execution.openCalls ?? 1) - 1;
    execution.usage = addUsage(execution.usage, usage);
    execution.costUsd = addCost(execution.costUsd, costUsd);
    if (!counted) this.uncounted = true;
    else if (costUsd === null && !this.onSubscription) this.unpriced.add(model);
  }

  /** Fills in from the agent's own report what the gateway could not know. */
  settle({ usage, cost }: AgentReport): void {
    const { execution, opening } = this;
    if (!this.metered && (execution.answered || usage.totalTokens > 0)) {
      execution.usage = addUsage(execution.usage, usage);
      execution.costUsd = null;
    }
    if (!cost || this.unpriced.size === 0 || this.uncounted || opening.costUsd === null) return;
    const { before = { usd: 0, tokens: 0 }, after } = cost;
    // Its price is taken only for exactly the tokens that the gateway saw.
    if (after.tokens - before.tokens !== execution.usage.totalTokens - opening.tokens || after.usd <= before.usd)
      return;
    execution.costUsd = opening.costUsd + after.usd - before.usd;
    this.unpriced.clear();
  }
}
