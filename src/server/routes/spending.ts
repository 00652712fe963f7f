import { newId } from "../../base/ids.ts";
import { computeUsage, subscriptionOf } from "../../engine/account.ts";
import { dailyUse } from "../../engine/daily-use.ts";
import type { Handlers } from "../handlers.ts";

export const spendingHandlers: Handlers<"Spending"> = {
  "POST /v1/budgets"({ context: { ledger }, body: { id = newId("bud"), parentId, ...budget } }) {
    ledger.open({ id, parentId }, budget);
    return ledger.describe(id);
  },
  "GET /v1/budgets/{id}": ({ context: { ledger }, params }) => ledger.describe(params.id),
  "POST /v1/budgets/{id}/close"({ context: { ledger }, params }) {
    ledger.close(params.id);
    return ledger.describe(params.id);
  },
  "DELETE /v1/budgets/{id}"({ context: { ledger }, params }) {
    ledger.close(params.id);
    const last = ledger.describe(params.id);
    ledger.delete(last.id);
    return last;
  },
  "GET /usage": ({ context, query: { since } }) => computeUsage(context, since ? Date.parse(since) : undefined),
  "GET /subscription": ({ context }) => subscriptionOf(context),
  "GET /v1/usage": ({ context, query: { since } }) => context.store.usage.report(since ? Date.parse(since) : 0),
  "GET /v1/usage/daily": ({ context, query }) => ({ days: dailyUse(context.store, query.by, query.days) }),
};
