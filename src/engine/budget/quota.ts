// What one of a server's users may spend on models in a calendar month.
import { TangleError } from "../../base/errors.ts";
import { formatCost } from "../../base/format.ts";
import type { Ledger, SpendQuota } from "./ledger.ts";

/** The present month in UTC, from its first moment to the next one's. */
export function thisMonth(): { start: Date; end: Date } {
  const now = new Date();
  const firstOf = (month: number): Date => new Date(Date.UTC(now.getUTCFullYear(), month));
  return { start: firstOf(now.getUTCMonth()), end: firstOf(now.getUTCMonth() + 1) };
}

/** A budget for each month, in a ledger of the server's own that no request can name. */
export class MonthlyQuota implements SpendQuota {
  readonly name: string;
  private openedId?: string;

  constructor(
    readonly ledger: Ledger,
    user: string,
    private readonly maxUsd: number,
  ) {
    this.name = `quota of ${user}`;
  }

  get accountId(): string {
    const id = `${this.name} from ${thisMonth().start.toISOString()}`;
    if (id !== this.openedId) this.ledger.open({ id }, { maxUsd: this.maxUsd });
    this.openedId = id;
    return id;
  }

  exhausted(why: string): TangleError {
    const { spent } = this.ledger.describe(this.accountId);
    const renewal = thisMonth().end.toISOString().slice(0, 10);
    return new TangleError("BUDGET_EXHAUSTED", "Your spend quota on this server ran out", {
      cause: `${formatCost(spent.usd)} of ${formatCost(this.maxUsd)} spent this month, and ${why}`,
      nextStep: `The work so far is kept. The quota starts again on ${renewal}, or the server's operator can raise it.`,
    });
  }
}
