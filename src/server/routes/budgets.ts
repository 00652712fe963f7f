import { Hono } from "hono/tiny";
import { OpenBudget } from "../../api/budget.ts";
import { newId } from "../../engine/store/store.ts";
import { type Routes, readBody } from "../http.ts";

export const budgetRoutes = new Hono<Routes>()
  .post("/v1/budgets", async (call) => {
    const { ledger } = call.var.context;
    const { id = newId("bud"), parentId, ...budget } = await readBody(call, OpenBudget);
    ledger.open({ id, parentId }, budget);
    return call.json(ledger.describe(id));
  })
  .get("/v1/budgets/:id", ({ var: { context }, req, json }) => json(context.ledger.describe(req.param("id"))))
  .post("/v1/budgets/:id/close", ({ var: { context }, req, json }) => {
    context.ledger.close(req.param("id"));
    return json(context.ledger.describe(req.param("id")));
  })
  .delete("/v1/budgets/:id", ({ var: { context }, req, json }) => {
    context.ledger.close(req.param("id"));
    const last = context.ledger.describe(req.param("id"));
    context.ledger.delete(last.id);
    return json(last);
  });
