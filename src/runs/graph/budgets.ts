// The run's caps, and those of its maps' items. The engine's ledger holds tokens and dollars; visits and time are counted here.

import { TangleError } from "../../base/errors.ts";
import { formatCost, formatCount, formatDuration } from "../../base/format.ts";
import type { Ledger } from "../../engine/budget/ledger.ts";
import { capsSpend, type GraphBudget, isIteration, withShares } from "../../formats/graph/graph.ts";
import type { RunState } from "../../graph/run/state.ts";
import { raising } from "../../graph/run/status.ts";
import { type Scope, scopesAround, shortHash, type Visit } from "../../graph/run/visit.ts";

/** `details.item` is set when the cap is an item's, and `details.raise` names the flag that lifts the run's. */
function exhausted({ id }: Scope, cause: string, raise: (string | number)[]): TangleError {
  const details = id ? { item: id } : { raise: raise.map(String) };
  const message = id ? "The item's budget ran out" : "The budget ran out";
  return new TangleError("BUDGET_EXHAUSTED", message, { cause, details });
}

export class Budgets {
  /** The scopes whose budgets are open in the ledger. */
  private readonly reserved = new Set<Scope>();

  constructor(
    private readonly ledger: Pick<Ledger, "open" | "close" | "has">,
    private readonly state: RunState,
  ) {}

  private capsOf = ({ item }: Scope): GraphBudget | undefined =>
    item ? item.mapping.edge.itemBudget : this.state.budget;
  private idOf = ({ id }: Scope): string =>
    id ? `${this.state.id}.${shortHash(id)}.${this.state.reopenings.get(id) ?? 0}` : this.state.id;
  private capped = (scope: Scope): Scope[] => scopesAround(scope).filter(this.capsOf);
  /** An item that caps only its visits or its time spends from the budget around it. */
  private metered = (scope: Scope): Scope[] =>
    scopesAround(scope).filter((around) => !around.item || capsSpend(this.capsOf(around)));

  /** Throws if a first visit to an agent or a check node would go over a `maxIterations`, or an agent has no tokens. */
  admit({ id, scope, node }: Visit): void {
    // An agent on a login is charged only after it has spent.
    const empty = node.kind === "agent" && this.capped(scope).find((around) => this.capsOf(around)?.maxTokens === 0);
    if (empty) throw exhausted(empty, "maxTokens is 0", raising({ maxTokens: 0 }, "maxTokens"));
    if (!isIteration(node) || this.state.workOn(id).attempts > 0) return;
    for (const around of this.capped(scope)) {
      const { maxIterations = Number.POSITIVE_INFINITY } = this.capsOf(around) as GraphBudget;
      if (this.state.usedIn(around.id).iterations < maxIterations) continue;
      const cause = `maxIterations allows ${maxIterations} visits to agents${node.kind === "agent" ? "" : " and check nodes"}`;
      throw exhausted(around, cause, raising({ maxIterations }, "maxIterations"));
    }
  }

  /** The first deadline that the visit would meet. */
  deadline({ scope }: Visit): { leftMs: number; error: TangleError } | undefined {
    const deadlines = this.capped(scope).flatMap((around) => {
      const deadlineMs = this.capsOf(around)?.deadlineMs;
      if (deadlineMs === undefined) return [];
      const usedMs = around.item ? this.state.usedIn(around.id).durationMs : this.state.activeMs(Date.now());
      const cause = `its deadline of ${formatDuration(deadlineMs)} passed`;
      return { leftMs: deadlineMs - usedMs, error: exhausted(around, cause, raising({ deadlineMs }, "deadlineMs")) };
    });
    return deadlines.sort((a, b) => a.leftMs - b.leftMs)[0];
  }

  /** The ledger's budget that the scope spends from, which is reserved from those around it on first use. */
  open(scope: Scope): string {
    let parentId: string | undefined;
    for (const around of this.metered(scope).reverse()) {
      const { maxTokens, maxUsd } = this.spendCapsOf(around);
      const id = this.idOf(around);
      try {
        if (!this.reserved.has(around)) this.ledger.open({ id, parentId }, { maxTokens, maxUsd });
      } catch (thrown) {
        throw TangleError.from(thrown).code === "BUDGET_EXHAUSTED" ? this.tooBig(maxTokens, maxUsd) : thrown;
      }
      this.reserved.add(around);
      parentId = id;
    }
    return parentId as string;
  }

  /** The caps of the ledger's budget that the scope spends from. A flag may have added one since the file was read. */
  spendCapsOf(scope: Scope): GraphBudget {
    const shared = (outer: GraphBudget, around: Scope): GraphBudget => withShares(this.capsOf(around) ?? {}, outer);
    return this.metered(scope).reduceRight(shared, {});
  }

  private tooBig(tokens = 0, usd = 0): TangleError {
    const { maxTokens, maxUsd } = this.state.budget;
    const share = [tokens && `${formatCount(tokens)} tokens`, usd && formatCost(usd)].filter(Boolean).join(" and ");
    const cause = `too little is left to set an item's ${share} aside`;
    const raise = [
      ...(maxTokens === undefined ? [] : ["--max-tokens", maxTokens + tokens]),
      ...(maxUsd === undefined ? [] : ["--max-spend-usd", maxUsd + usd]),
    ];
    return exhausted(this.state.walk.top, cause, raise);
  }

  /** The innermost item with tokens or dollars of its own. */
  itemOf = (scope: Scope): string | undefined => this.metered(scope)[0]?.id || undefined;

  /** Gives back what an item did not spend. */
  close(scope: Scope): void {
    const id = this.idOf(scope);
    if (scope.item && this.capsOf(scope) && this.ledger.has(id)) this.ledger.close(id);
  }
}
