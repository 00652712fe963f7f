import { addCost, addUsage, type Usage } from "../../api/usage.ts";
import type { SessionCost } from "../../harnesses/harness.ts";
import type { Context } from "../engine.ts";
import type { Spend } from "../gateway/prices.ts";
import type { ExecutionRecord } from "../store/store.ts";
import { UsageRecorder } from "../usage.ts";
import type { TurnPlan } from "./plan.ts";

export interface AgentReport {
  usage: Usage;
  /** The agent's running total for the session, before and after this turn. Given only where it can be trusted. */
  cost?: { before?: SessionCost; after: SessionCost };
}

/** Adds what one run of an agent spends to its execution, and to the usage table. */
export class Bill {
  /** Models that were used and have no price. */
  readonly unpriced = new Set<string>();
  private readonly opening: { costUsd: number | null; tokens: number };
  private readonly recorder: UsageRecorder;
  /** A subscription puts no price on a turn. */
  private readonly onSubscription: boolean;
  private metered = false;
  private uncounted = false;

  constructor(
    private readonly context: Pick<Context, "store" | "run">,
    { agent, sandbox }: Pick<TurnPlan, "agent" | "sandbox">,
    private readonly execution: ExecutionRecord,
  ) {
    this.recorder = new UsageRecorder(context, { agent: agent.harness.id, model: agent.model, sandbox });
    this.onSubscription = Boolean(agent.login);
    if (this.onSubscription) execution.costUsd = null;
    this.opening = { costUsd: execution.costUsd, tokens: execution.usage.totalTokens };
  }

  save(): void {
    this.context.store.executions.update(this.execution.id, this.execution);
  }

  openCall(): void {
    this.metered = true;
    this.execution.openCalls = (this.execution.openCalls ?? 0) + 1;
    this.recorder.openCall();
    this.save();
  }

  closeCall({ model, usage, costUsd, counted }: Spend): void {
    const { execution } = this;
    execution.openCalls = (execution.openCalls ?? 1) - 1;
    execution.usage = addUsage(execution.usage, usage);
    execution.costUsd = addCost(execution.costUsd, costUsd);
    if (!counted) this.uncounted = true;
    else if (costUsd === null && !this.onSubscription) this.unpriced.add(model);
    this.recorder.closeCall({ model, usage, costUsd: this.onSubscription ? null : costUsd });
    this.save();
  }

  /** Keeps the agent's own running total where the gateway sees no calls, so that a crash does not lose it. */
  noteReport(soFar: Usage): void {
    if (!this.metered && soFar.totalTokens > 0) this.recorder.report(soFar);
  }

  /** Fills in from the agent's own report what the gateway could not know. */
  addReport({ usage, cost }: AgentReport): void {
    const { execution, opening } = this;
    if (!this.metered && (execution.answered || usage.totalTokens > 0)) {
      execution.usage = addUsage(execution.usage, usage);
      execution.costUsd = null;
      this.recorder.report(usage);
    }
    if (!cost || this.unpriced.size === 0 || this.uncounted || opening.costUsd === null) return;
    const { before = { usd: 0, tokens: 0 }, after } = cost;
    // Its price is taken only for exactly the tokens that the gateway saw.
    const isSameTokens = after.tokens - before.tokens === execution.usage.totalTokens - opening.tokens;
    if (!isSameTokens || after.usd <= before.usd) return;
    execution.costUsd = opening.costUsd + after.usd - before.usd;
    this.unpriced.clear();
    this.recorder.setPrice(after.usd - before.usd);
  }
}
