// Every route of a server, with the schema that checks its body. A test holds this list to the app's own.
import type * as v from "valibot";
import { OpenBudget } from "../api/budget.ts";
import { ToolAnswer } from "../api/client-steps.ts";
import { VerifyChanges } from "../api/prompt.ts";

export interface Operation {
  summary: string;
  /** The schema of a JSON body, or the media type of any other. */
  body?: v.GenericSchema | string;
  query?: string[];
  headers?: string[];
  /** Unset: 200. */
  status?: number;
  /** The reply's media type. Unset: JSON. */
  reply?: string;
  needsNoKey?: true;
}

const CHANGES = "/v1/changes/{id}";

const op = (summary: string, body?: Operation["body"], more?: Partial<Operation>): Operation => ({
  summary,
  body,
  ...more,
});

/** By tag, and then by method and path. */
export const OPERATIONS: Record<string, Record<string, Operation>> = {
  Agents: {
    "POST /v1/tool-requests/{id}": op("Answer an agent's call to a client's tool", ToolAnswer),
  },
  Changes: {
    [`POST ${CHANGES}/verify`]: op("Check changes in a fresh sandbox", VerifyChanges),
  },
  Budgets: {
    "POST /v1/budgets": op("Open a budget that turns can share", OpenBudget),
    "GET /v1/budgets/{id}": op("Get what a budget has spent and has left"),
    "POST /v1/budgets/{id}/close": op("Close a budget"),
    "DELETE /v1/budgets/{id}": op("Close and delete a budget"),
  },
};
