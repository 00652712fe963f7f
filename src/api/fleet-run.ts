// The kind of run that `fleet run` starts: one turn for each agent, on a fleet that is made for them.

import * as v from "valibot";
import { TangleError } from "../base/errors.ts";
import { plural } from "../base/format.ts";
import { type HarnessId, LIMITS } from "../base/names.ts";
import { isVerdict, statusOf } from "./batch/names.ts";
import { FleetId, listOf, RecordFleet, type Spend } from "./fleet.ts";
import { FLEET_LIMITS, isFleetId } from "./fleet-names.ts";
import { Harness } from "./harness.ts";
import type { PromptResult } from "./prompt.ts";
import type { CommonEvent, DiffSize } from "./run.ts";
import { Backend, Command, TimeoutMs } from "./sandbox.ts";
import { wholeNumber } from "./schemas.ts";

export const AgentTask = v.pipe(Command, v.maxBytes(LIMITS.promptBytes, "must be at most 1 MiB"));

/** An agent names its task and backend by their places in the spec's lists, as hundreds may share a large one. */
const Agent = v.object({ agentId: FleetId, task: wholeNumber(0), backend: wholeNumber(0) });
export type Agent = v.InferOutput<typeof Agent>;

export const FleetRunSpec = v.pipe(
  v.object({
    fleetId: v.optional(v.pipe(FleetId, v.check(isFleetId, "is not a name that a fleet can have"))),
    tasks: listOf(AgentTask),
    backends: listOf(v.object({ ...Backend.entries, type: Harness })),
    /** The agents of each machine. */
    machines: listOf(listOf(Agent)),
    ...v.pick(RecordFleet, ["budget", "parent"]).entries,
    timeoutMs: v.optional(TimeoutMs),
    keep: v.optional(v.boolean(), false),
  }),
  v.check(({ machines }) => machines.flat().length <= FLEET_LIMITS.machines, "there are too many agents"),
  v.check(
    ({ machines }) => new Set(machines.flat().map(({ agentId }) => agentId)).size === machines.flat().length,
    "two agents have the same agentId",
  ),
  v.check(
    ({ machines, tasks, backends }) => machines.flat().every(({ task, backend }) => tasks[task] && backends[backend]),
    "an agent names a task or a backend that is not listed",
  ),
);
export type FleetRunSpec = v.InferOutput<typeof FleetRunSpec>;
export type AgentBackend = FleetRunSpec["backends"][number];

type TurnFacts = Pick<PromptResult, "durationMs" | "error" | "errorCode" | "costUsd" | "usage" | "sandboxId">;

export interface AgentResult extends TurnFacts {
  agentId: string;
  status: "completed" | "failed" | "cancelled" | "budget_exhausted";
  result?: string;
  harness: HarnessId;
  changes?: DiffSize & { id: string };
  /** Work that the diff leaves out, and how to get it. The fleet is then kept. */
  notes?: string[];
}

/** What `fleet run --json` prints, besides the run's id. */
export interface FleetRun {
  fleetId: string;
  createMs: number;
  sandboxes: { machineId: string; sandboxId: string; agentIds: string[] }[];
  results: AgentResult[];
  spend: Spend | null;
  deleted: boolean;
}

export type FleetEvent =
  | { event: "machine.created"; data: { count: number; of: number } }
  | { event: "fleet.started"; data: Pick<FleetRun, "fleetId" | "createMs" | "sandboxes"> }
  | { event: "agent.finished"; data: AgentResult }
  | { event: "fleet.finished"; data: Pick<FleetRun, "spend"> }
  | { event: "fleet.deleted"; data: Pick<FleetRun, "fleetId"> };

/** Where an agent has run more than once, its last turn counts. */
export function reportOf({ machines }: FleetRunSpec, events: Iterable<FleetEvent | CommonEvent>): FleetRun {
  const report: FleetRun = { fleetId: "", createMs: 0, sandboxes: [], results: [], spend: null, deleted: false };
  const sandboxes = new Map<string, FleetRun["sandboxes"][number]>();
  const results = new Map<string, AgentResult>();
  for (const { event, data } of events) {
    if (event === "agent.finished") results.set(data.agentId, data);
    else if (event === "fleet.finished") report.spend = data.spend;
    else if (event === "fleet.deleted") report.deleted = true;
    else if (event === "fleet.started") {
      Object.assign(report, { fleetId: data.fleetId, createMs: report.createMs + data.createMs, deleted: false });
      for (const sandbox of data.sandboxes) sandboxes.set(sandbox.machineId, sandbox);
    }
  }
  const inOrder = machines.flat().flatMap(({ agentId }) => results.get(agentId) ?? []);
  return { ...report, sandboxes: [...sandboxes.values()], results: inOrder };
}

/** What an agent's turn is asked, apart from its secrets and its budget. */
type AgentPrompt = { text: string; backend: AgentBackend; sessionId: string; timeoutMs?: number };

export function promptOf({ tasks, backends, timeoutMs }: FleetRunSpec, { agentId, task, backend }: Agent): AgentPrompt {
  return { text: tasks[task] as string, backend: backends[backend] as AgentBackend, sessionId: agentId, timeoutMs };
}

function agentStatus({ success, status, errorCode }: PromptResult): AgentResult["status"] {
  if (success) return "completed";
  if (status === "budget_exhausted") return status;
  return errorCode === "CANCELLED" ? "cancelled" : "failed";
}

export function agentResultOf(agentId: string, harness: HarnessId, turn: PromptResult): AgentResult {
  const { response: result, durationMs, error, errorCode, costUsd, usage, sandboxId } = turn;
  const status = agentStatus(turn);
  return { agentId, status, result, durationMs, error, errorCode, costUsd, usage, harness, sandboxId };
}

/** Whether an agent that ended with this error, or with none, came to its own end instead of being cut short. */
export const hasFinished = (code: string | undefined): boolean => !code || isVerdict(statusOf({ code }));

/** It blames the agents only if one of them failed by itself. */
export function failureOfAgents(results: AgentResult[]): TangleError | undefined {
  const codes = results.flatMap(({ errorCode }) => errorCode ?? []);
  if (!codes[0]) return undefined;
  const message = `${codes.length} of ${plural(results.length, "agent")} did not complete`;
  return TangleError.fromWire({ code: codes.some(hasFinished) ? "AGENT_FAILED" : codes[0], message });
}
