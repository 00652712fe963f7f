// Every route of a server, with the schema that checks its body. A test holds this list to the app's own.
import type * as v from "valibot";
import { BatchRequest } from "../api/batch/request.ts";
import { OpenBudget } from "../api/budget.ts";
import { ToolAnswer } from "../api/client-steps.ts";
import { Dispatch, MintToken, RecordFleet } from "../api/fleet.ts";
import { VerifyChanges } from "../api/prompt.ts";
import { Sweep } from "./routes/fleets.ts";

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

const EVENTS = "text/event-stream";
const CHANGES = "/v1/changes/{id}";
const FLEET = "/v1/fleets/{id}";

const op = (summary: string, body?: Operation["body"], more?: Partial<Operation>): Operation => ({
  summary,
  body,
  ...more,
});
const events = (summary: string, body?: Operation["body"], more?: Partial<Operation>): Operation =>
  op(summary, body, { reply: EVENTS, ...more });
const queried = (summary: string, ...query: string[]): Operation => ({ summary, query });

/** By tag, and then by method and path. */
export const OPERATIONS: Record<string, Record<string, Operation>> = {
  Agents: {
    "POST /v1/tool-requests/{id}": op("Answer an agent's call to a client's tool", ToolAnswer),
  },
  Changes: {
    [`POST ${CHANGES}/verify`]: op("Check changes in a fresh sandbox", VerifyChanges),
  },
  Batches: {
    "POST /v1/sandboxes/batch/run": events("Start, join or replay a batch", BatchRequest, {
      query: ["replayOnly"],
      headers: ["Idempotency-Key"],
    }),
    "GET /v1/batches": op("List batches"),
    "GET /v1/batches/{id}": events("Replay a batch's results"),
    "GET /v1/batches/{id}/results/{index}/transcript": events("Replay one execution"),
  },
  Budgets: {
    "POST /v1/budgets": op("Open a budget that turns can share", OpenBudget),
    "GET /v1/budgets/{id}": op("Get what a budget has spent and has left"),
    "POST /v1/budgets/{id}/close": op("Close a budget"),
    "DELETE /v1/budgets/{id}": op("Close and delete a budget"),
  },
  Fleets: {
    "POST /v1/fleets": op("Record sandboxes as a fleet", RecordFleet, { status: 201 }),
    "GET /v1/fleets/capabilities": op("List the runtimes on offer"),
    "POST /v1/fleets/reap-expired": op("Delete the fleets that have expired", Sweep),
    "POST /v1/fleets/reconcile": op("Forget machines whose sandboxes are gone", Sweep),
    [`GET ${FLEET}`]: op("Get a fleet"),
    [`GET ${FLEET}/manifest`]: op("Get a fleet's manifest"),
    [`GET ${FLEET}/usage`]: op("Get a fleet's machine time, tokens and failures"),
    [`GET ${FLEET}/cost`]: op("Estimate a fleet's cost"),
    [`DELETE ${FLEET}`]: queried("Delete a fleet and its machines", "diffs", "continueOnError"),
    [`POST ${FLEET}/dispatch`]: op("Run a command on a fleet's machines", Dispatch),
    [`POST ${FLEET}/cancel`]: op("Interrupt a fleet's agents and its child fleets"),
    [`GET ${FLEET}/diffs/{agentId}`]: op("Get the changes that an agent of a fleet's run made"),
    [`POST ${FLEET}/token`]: op("Make a token that reaches only this fleet", MintToken),
    [`POST ${FLEET}/workspace/snapshots`]: op("Save the leading machine's workspace"),
    [`POST ${FLEET}/workspace/snapshots/{snapshotId}/restore`]: op("Lay a snapshot on every machine"),
    [`POST ${FLEET}/workspace/reconcile`]: op("Mount the workspaces that are missing"),
  },
};
