// A graph with no entry: its root supervises the nodes that it delegates to.

import type { WorkerReport } from "../../api/supervisor.ts";
import type { TeamEntry, TeamState } from "../../api/supervisor-log.ts";
import type { Cost } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context } from "../../engine/engine.ts";
import { type AgentNode, DEFAULT_TRAVERSALS, type Graph } from "../../formats/graph/graph.ts";
import { describeMatch, unwrapJson } from "../../formats/graph/match.ts";
import { findJson, schemaProblems } from "../../graph/answer.ts";
import { rootOf } from "../../graph/run/flow-index.ts";
import { shortHash, type Visit } from "../../graph/run/visit.ts";
import type { Seats } from "../../graph/seats/seats.ts";
import { workOf } from "../supervise/report.ts";
import type { Role, Roles } from "../supervise/roles.ts";
import { supervise } from "../supervise/supervise.ts";
import { correctionFor } from "./steps/brief.ts";

export interface Delegation {
  /** Giving one again, with its entries, goes on from where it was and repeats nothing that finished. */
  id: string;
  entries: TeamEntry[];
  graph: Graph;
  /** Holds the run's files, and afterwards the merged work. */
  sandboxId: string;
  /** An open budget, which every turn draws on. */
  budgetId: string;
  seats: Seats;
  onEntry(entry: TeamEntry): void;
  onProgress(line: string): void;
  /** Every seat of some node is at its usage limit. */
  onWait(until: Date): void;
}

export interface Delegated {
  /** What the root submitted. */
  result: unknown;
  /** All that has been spent under this id, by earlier calls too. */
  cost: Cost;
  workers: WorkerReport[];
  failure?: TangleError;
}

/** A visit whose nodes have been revised gets a new team. It goes into the names of sandboxes, so it is short. */
export function teamIdOf(runId: string, { id, scope }: Visit): string {
  const visitKey = shortHash(JSON.stringify([id, scope.flow.nodes]));
  return `team_${Bun.SHA256.hash(`${runId}.${visitKey}`, "hex").slice(0, 12)}`;
}

function agentNode({ nodes }: Graph, id: string): AgentNode {
  const node = nodes.find((one) => one.id === id);
  if (node?.kind === "agent") return node;
  throw new TangleError("UNSUPPORTED", `${id} must be an agent`, { cause: "only agents take part in delegation" });
}

function objectionTo(answer: string, schema: Record<string, unknown>): string | undefined {
  const found = findJson(answer);
  const problems = found ? schemaProblems(schema, found.value) : ["It holds no JSON"];
  return problems.length > 0 ? correctionFor(problems) : undefined;
}

function roleFor(id: string, { graph, seats, onWait }: Delegation): Role {
  const node = agentNode(graph, id);
  const { profile, output, timeoutMs } = node;
  return {
    name: id,
    description: profile?.description,
    instructions: output && `Give your result as JSON that fits this schema: ${JSON.stringify(output)}`,
    objection: output && ((answer) => objectionTo(answer, output)),
    timeoutMs,
    async takeSeat(preferred, signal) {
      const seat = await seats.take(node, { preferred, signal, onWait });
      const { label, ...terms } = seat;
      return { label, terms, failureIn: seats.noticeIn, recover: (failure) => seats.recover(node, seat, failure) };
    },
  };
}

function rolesOf(delegation: Delegation): Roles {
  const { graph, budgetId } = delegation;
  const root = rootOf(graph);
  const roles: Roles = { lead: roleFor(root, delegation), workers: [], analyses: [], budgetId };
  for (const edge of graph.edges) {
    if (edge.kind !== "delegates" && edge.kind !== "analyzes") continue;
    const { to, maxTraversals: maxTasks = DEFAULT_TRAVERSALS } = edge;
    if (edge.kind === "analyzes")
      roles.analyses.push({ analyst: roleFor(edge.analyst, delegation), over: edge.over, to, maxTasks });
    else if (edge.from === root) roles.workers.push({ ...roleFor(to, delegation), maxTasks });
    else throw new TangleError("UNSUPPORTED", `${edge.from} cannot delegate`, { cause: `only the root, ${root}, may` });
  }
  return roles;
}

function taskOf(graph: Graph): string {
  const { describe, when = [], command } = graph.check;
  const conditions = when.map(describeMatch).join(" and ");
  return [
    graph.describe ?? "Do what your instructions say.",
    describe && `Deliver: ${describe}`,
    conditions &&
      `Submit JSON. It passes if, in {"${rootOf(graph)}": <your result>}, ${conditions}. Say only what is true.`,
    command && `The merged files must then pass: ${command.command}`,
  ]
    .filter(Boolean)
    .join("\n");
}

function progressOf({ workers }: TeamState, entry: TeamEntry): string | undefined {
  if (entry.type !== "turn" && entry.type !== "worker") return undefined;
  const name = `${workers.get(entry.workerId)?.role} (${entry.workerId})`;
  if (entry.type === "worker")
    return `${name}: ${entry.status}${entry.status === "failed" ? `: ${entry.message}` : ""}`;
  const { conflicts, corrections } = entry.turn;
  return `${name}: ${conflicts ? "resolving conflicts" : corrections ? "correcting its answer" : "working"}`;
}

/** Once the root has begun, every ending is returned, with what was spent. */
export async function delegate(context: Context, delegation: Delegation): Promise<Delegated> {
  const { id, entries, graph, sandboxId, onEntry, onProgress } = delegation;
  const { maxTokens, maxIterations } = graph.budget;
  const plan = { task: taskOf(graph), maxTokens, maxIterations, lead: null, sandboxId };
  function append(entry: TeamEntry, state: TeamState): void {
    onEntry(entry);
    const line = progressOf(state, entry);
    if (line) onProgress(line);
  }
  const { state, failure } = await supervise(context, {
    id,
    plan,
    log: { entries, append },
    roles: rolesOf(delegation),
  });
  const { summary = "", usage, costUsd, workers } = workOf(state);
  const wantsJson = agentNode(graph, rootOf(graph)).output || graph.check.when?.some(({ pointer }) => pointer);
  const result = ((wantsJson && findJson(summary)) || { value: unwrapJson(summary) }).value;
  return { result: failure ? undefined : result, cost: { usage, costUsd }, workers, failure };
}
