// Every route of a server, with the schema that checks its body. A test holds this list to the app's own.
import type * as v from "valibot";
import { BatchRequest } from "../api/batch/request.ts";
import { OpenBudget } from "../api/budget.ts";
import { ToolAnswer } from "../api/client-steps.ts";
import { CodeRequest } from "../api/code.ts";
import { CreateRequest } from "../api/create-request.ts";
import { ExecRequest } from "../api/exec.ts";
import { FILE_REQUESTS } from "../api/files.ts";
import { Dispatch, MintToken, RecordFleet } from "../api/fleet.ts";
import { CheckGrants, Connect, DescribeTool, HUB, RevertWrites, SearchTools, SetPolicy } from "../api/hub.ts";
import { SelectBackend, TurnRequest, VerifyChanges } from "../api/prompt.ts";
import { PruneRequest } from "../api/prune.ts";
import { ResumeRun, StartRun } from "../api/run.ts";
import { ResumeSandbox } from "../api/sandbox.ts";
import { InteractiveRequest, ShellRequest } from "../api/terminal-requests.ts";
import { CancelRequest } from "./routes/agents.ts";
import { Configure, McpProbe } from "./routes/backend.ts";
import { WholeCommand } from "./routes/commands.ts";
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
const BYTES = "application/octet-stream";
const SANDBOX = "/v1/sandboxes/{id}";
const RUNTIME = `${SANDBOX}/runtime`;
const INTERACTIVE = `${RUNTIME}/agents/sessions/{sessionId}/interactive`;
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
  Server: {
    "GET /health": { summary: "Answer 200, or 503 while stopping", needsNoKey: true },
    "GET /openapi.json": { summary: "Get this document", needsNoKey: true },
    "POST /v1/prune": events("Remove the caller's old sandboxes, runs and snapshots", PruneRequest),
    "GET /v1/doctor": op("Check the server's runtimes, agents and providers"),
    "GET /v1/environments": op("List the images on offer"),
  },
  Sandboxes: {
    "POST /v1/sandboxes": op("Make a sandbox, with progress if text/event-stream is accepted", CreateRequest, {
      status: 201,
      headers: ["Idempotency-Key"],
    }),
    "GET /v1/sandboxes": queried("List sandboxes", "status", "limit", "offset"),
    [`GET ${SANDBOX}`]: op("Get a sandbox, by id or name"),
    [`DELETE ${SANDBOX}`]: op("Delete a sandbox and its files"),
    [`POST ${SANDBOX}/stop`]: op("Stop a sandbox, keeping its files"),
    [`POST ${SANDBOX}/resume`]: op("Start a stopped sandbox, with new limits if any are given", ResumeSandbox),
    "GET /v1/sources/{id}": op("See whether a workspace has been uploaded"),
    "PUT /v1/sources/{id}": op("Upload a workspace", BYTES, { status: 201 }),
  },
  Commands: {
    [`POST ${RUNTIME}/terminals/commands`]: op("Run a command and wait for it", WholeCommand),
    [`POST ${RUNTIME}/commands/stream`]: events("Run a command and stream its output", ExecRequest),
    [`POST ${RUNTIME}/commands/{commandId}/stdin`]: op("Write to a running command", BYTES, { query: ["end"] }),
    [`POST ${RUNTIME}/terminals`]: op("Open a shell, and get its link", ShellRequest),
    [`POST ${RUNTIME}/code/exec`]: op("Run code in a kernel", CodeRequest),
    [`POST ${RUNTIME}/code/stream`]: events("Run code in a kernel and stream its output", CodeRequest),
    [`GET ${RUNTIME}/code/kernels`]: op("List running kernels"),
    [`POST ${RUNTIME}/code/kernels/{key}/restart`]: op("Restart a kernel"),
  },
  Files: {
    [`GET ${RUNTIME}/fs/list/{path}`]: op("List a folder"),
    [`POST ${RUNTIME}/files/read`]: op("Read a file", FILE_REQUESTS.read),
    [`POST ${RUNTIME}/files/write`]: op("Write a file", FILE_REQUESTS.write),
    [`POST ${RUNTIME}/files/edit`]: op("Replace text in a file", FILE_REQUESTS.edit),
    [`POST ${RUNTIME}/files/list`]: op("List a folder", FILE_REQUESTS.list),
    [`POST ${RUNTIME}/files/search`]: op("Search files", FILE_REQUESTS.search),
  },
  Agents: {
    "GET /v1/backends": op("List the agents that tangle knows"),
    "POST /v1/backends/select": op("Say which agent and model a prompt would use", SelectBackend),
    [`POST ${RUNTIME}/agents/run/stream`]: events("Start, join or replay a turn", TurnRequest, {
      headers: ["X-Execution-Id"],
    }),
    [`POST ${RUNTIME}/agents/run/cancel`]: op("Cancel one turn, or all of a sandbox's", CancelRequest),
    [`GET ${RUNTIME}/agents/sessions`]: op("List conversations and terminals"),
    [`POST ${INTERACTIVE}`]: op("Open an agent's own interface, and get its link", InteractiveRequest),
    [`GET ${INTERACTIVE}`]: op("Get a session's latest terminal"),
    [`DELETE ${INTERACTIVE}`]: op("End a session's terminal"),
    [`GET ${RUNTIME}/backend`]: op("Get a sandbox's agent and model"),
    [`POST ${RUNTIME}/backend/configure`]: op("Change a sandbox's model", Configure),
    [`GET ${RUNTIME}/backend/mcp`]: op("Try a sandbox's MCP servers"),
    [`POST ${RUNTIME}/backend/mcp`]: op("Try a sandbox's MCP servers, with secrets", McpProbe),
    [`POST ${RUNTIME}/backend/restart`]: op("End a sandbox's running agents"),
    "POST /v1/tool-requests/{id}": op("Answer an agent's call to a client's tool", ToolAnswer),
  },
  Changes: {
    [`POST ${SANDBOX}/changes`]: op("Save what has changed in a sandbox"),
    [`GET ${CHANGES}`]: queried("Get saved changes; for=apply also looks for a terminal at work", "for"),
    [`GET ${CHANGES}/patch`]: { summary: "Get changes as a patch", query: ["from"], reply: "text/x-diff" },
    [`GET ${CHANGES}/pack`]: {
      summary: "Get changes as git objects",
      query: ["applied"],
      reply: "application/x-git-packed-objects",
    },
    [`POST ${CHANGES}/applied`]: queried("Record that changes were applied, to files or as a branch", "branch"),
    [`DELETE ${CHANGES}/applied`]: queried("Record that an apply was undone", "earlier"),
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
  Runs: {
    "POST /v1/runs": events("Start a run, or rejoin one by its key", StartRun),
    "GET /v1/runs": queried("List runs, with those that need the user first", "project", "kind", "order", "limit"),
    "GET /v1/runs/{id}": queried("Get a run with its results, and with its report if asked", "report"),
    "GET /v1/runs/{id}/events": events("Read or follow a run's log", undefined, { query: ["after", "follow"] }),
    "POST /v1/runs/{id}/resume": events("Go on with a run", ResumeRun),
    "POST /v1/runs/{id}/cancel": op("Stop a run, keeping its work"),
    "POST /v1/runs/{id}/detach": op("Let a run go on without its client"),
    "DELETE /v1/runs/{id}": op("Delete a run, with its sandboxes and results"),
  },
  Hub: {
    [`GET ${HUB}/status`]: op("Count connections"),
    [`GET ${HUB}/connections`]: op("List connections"),
    [`POST ${HUB}/connections`]: op("Register an MCP server by its URL", Connect),
    [`DELETE ${HUB}/connections/{id}`]: op("Revoke a connection"),
    [`POST ${HUB}/grants/check`]: op("List the actions that grants cover", CheckGrants),
    [`POST ${HUB}/tools/search`]: op("Find tools by keyword", SearchTools),
    [`POST ${HUB}/tools/describe`]: op("Get a tool's class and input", DescribeTool),
    [`GET ${HUB}/approvals`]: op("List the calls that wait"),
    [`POST ${HUB}/approvals/{id}/approve`]: op("Let one call through"),
    [`POST ${HUB}/approvals/{id}/deny`]: op("Refuse one call"),
    [`GET ${HUB}/policies`]: op("List policies"),
    [`PUT ${HUB}/policies`]: op("Store a policy for one action", SetPolicy),
    [`POST ${HUB}/policies/revert-writes`]: op("Take back what --allow-writes allowed", RevertWrites),
  },
};
