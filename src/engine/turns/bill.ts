import { addCost, addUsage, type Usage } from "../../api/usage.ts";
import type { Context } from "../engine.ts";
import type { Spend } from "../gateway/prices.ts";
import type { ExecutionRecord } from "../store/store.ts";
import { UsageRecorder } from "../usage.ts";
import type { TurnPlan } from "./plan.ts";

/** Adds what one run of an agent spends to its execution, and to the usage table. */
export class Bill {
  /** Models that were used and have no price. */
  readonly unpriced = new Set<string>();
  /** By each model that was charged at another's price: that other. */
  readonly estimated = new Map<string, string>();
  private readonly recorder: UsageRecorder;
  /** A subscription puts no price on a turn. */
  private readonly onSubscription: boolean;
  private metered = false;

  constructor(
    private readonly context: Pick<Context, "store" | "run">,
    { agent, sandbox }: Pick<TurnPlan, "agent" | "sandbox">,
    private readonly execution: ExecutionRecord,
  ) {
    this.recorder = new UsageRecorder(context, { agent: agent.harness.id, model: agent.model, sandbox });
    this.onSubscription = Boolean(agent.login);
    if (this.onSubscription) execution.costUsd = null;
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

  closeCall({ model, usage, costUsd, counted, pricedAs }: Spend): void {
    const { execution } = this;
    execution.openCalls = (execution.openCalls ?? 1) - 1;
    execution.usage = addUsage(execution.usage, usage);
    execution.costUsd = addCost(execution.costUsd, costUsd);
    if (counted && costUsd === null && !this.onSubscription) this.unpriced.add(model);
    if (pricedAs && !this.onSubscription) {
      this.estimated.set(model, pricedAs);
      execution.costEstimated = true;
    }
    this.recorder.closeCall({ model, usage, counted, costUsd: this.onSubscription ? null : costUsd });
    this.save();
  }

  /** Keeps the agent's own running total where the gateway sees no calls, so that a crash does not lose it. */
  noteReport(soFar: Usage): void {
    if (!this.metered && soFar.totalTokens > 0) this.recorder.report(soFar);
  }

  /** Fills in from the agent's own report what the gateway could not know. */
  addReport(usage: Usage): void {
    const { execution } = this;
    if (this.metered || !(execution.answered || usage.totalTokens > 0)) return;
    execution.usage = addUsage(execution.usage, usage);
    execution.costUsd = null;
    this.recorder.report(usage);
  }
}
