import type { BudgetState, OpenBudget } from "../api/budget.ts";
import type { Client } from "./client.ts";

const budgetPath = (id: string): string => `/v1/budgets/${encodeURIComponent(id)}`;

export const openBudget = (client: Client, body: OpenBudget): Promise<BudgetState> =>
  client.json("POST", "/v1/budgets", { body });
export const getBudget = (client: Client, id: string): Promise<BudgetState> => client.json("GET", budgetPath(id));
export const closeBudget = (client: Client, id: string): Promise<BudgetState> =>
  client.json("POST", `${budgetPath(id)}/close`);
export const deleteBudget = (client: Client, id: string): Promise<BudgetState> => client.json("DELETE", budgetPath(id));
