// A graph with no entry: its root supervises the nodes that it delegates to.

import type { WorkerReport } from "../api/supervisor.ts";
import type { Cost } from "../api/supervisor-api.ts";
import { TangleError } from "../base/errors.ts";
import type { Client } from "../client/client.ts";
import { type AgentNode, DEFAULT_TRAVERSALS, type Graph } from "../formats/graph/graph.ts";
import { describeMatch, unwrapJson } from "../formats/graph/match.ts";
import type { Cast, Role } from "../runs/supervisor/roles.ts";
import type { Entry, Run } from "../runs/supervisor/state.ts";
import { conduct } from "../runs/supervisor/supervise.ts";
import { findJson, schemaProblems } from "./answer.ts";
import { rootOf } from "./run/flow-index.ts";
import type { Seats } from "./seats.ts";
import { correctionFor } from "./steps/brief.ts";

export interface Delegation {
  /** Giving one again goes on from where it was, and repeats nothing that finished. */
  id: string;
  graph: Graph;
  /** Holds the run's files, and afterwards the merged work. */
  sandboxId: string;
  /** An open budget, which every turn draws on. */
  budgetId: string;
  seats: Seats;
  signal?: AbortSignal;
  onProgress(line: string): void;
  /** Every seat of some node is at its usage limit. Without this, it is a line of progress. */
  onWait?(until: Date): void;
}

export interface Delegated {
  /** What the root submitted. */
  result: unknown;
  /** All that has been spent under this id, by earlier calls too. */
  cost: Cost;
  workers: WorkerReport[];
  failure?: TangleError;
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

function roleFor(id: string, { graph, seats, onProgress, onWait }: Delegation): Role {
  const node = agentNode(graph, id);
  const { profile, output, timeoutMs } = node;
  const announce = (until: Date): void => onProgress(`${id}: waiting for a seat until ${until.toLocaleString()}`);
  return {
    name: id,
    description: profile?.description,
    instructions: output && `Give your result as JSON that fits this schema: ${JSON.stringify(output)}`,
    objection: output && ((answer) => objectionTo(answer, output)),
    timeoutMs,
    async takeSeat(preferred, signal) {
      const seat = await seats.take(node, { preferred, signal, onWait: onWait ?? announce });
      const { label, ...terms } = seat;
      return { label, terms, failureIn: seats.noticeIn, recover: (failure) => seats.recover(node, seat, failure) };
    },
  };
}

function castOf(delegation: Delegation): Cast {
  const { graph, budgetId } = delegation;
  const root = rootOf(graph);
  const cast: Cast = { lead: roleFor(root, delegation), workers: [], analyses: [], budgetId };
  for (const edge of graph.edges) {
    if (edge.kind !== "delegates" && edge.kind !== "analyzes") continue;
    const { to, maxTraversals: maxTasks = DEFAULT_TRAVERSALS } = edge;
    if (edge.kind === "analyzes")
      cast.analyses.push({ analyst: roleFor(edge.analyst, delegation), over: edge.over, to, maxTasks });
    else if (edge.from === root) cast.workers.push({ ...roleFor(to, delegation), maxTasks });
    else throw new TangleError("UNSUPPORTED", `${edge.from} cannot delegate`, { cause: `only the root, ${root}, may` });
  }
  return cast;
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

function progressOf({ workers }: Run, entry: Entry): string | undefined {
  if (entry.type !== "turn" && entry.type !== "worker") return undefined;
  const name = `${workers.get(entry.workerId)?.role} (${entry.workerId})`;
  if (entry.type === "worker")
    return `${name}: ${entry.status}${entry.status === "failed" ? `: ${entry.message}` : ""}`;
  const { conflicts, corrections } = entry.turn;
  return `${name}: ${conflicts ? "resolving conflicts" : corrections ? "correcting its answer" : "working"}`;
}

/** Once the root has begun, every ending is returned, with what was spent. */
export async function delegate(client: Client, delegation: Delegation): Promise<Delegated> {
  const { graph, sandboxId, signal = client.signal, onProgress } = delegation;
  const { maxTokens, maxIterations } = graph.budget;
  const plan = { task: taskOf(graph), maxTokens, maxIterations, lead: null, sandboxId };
  // It goes into the names of sandboxes, which take few characters.
  const id = `team_${Bun.SHA256.hash(delegation.id, "hex").slice(0, 12)}`;
  const onEntry = (run: Run, entry: Entry): void => {
    const line = progressOf(run, entry);
    if (line) onProgress(line);
  };
  const wanted = { id, plan, cast: castOf(delegation) };
  const { report, failure } = await conduct({ ...client, signal }, wanted, { onStart() {}, onEntry });
  const { summary = "", usage, costUsd, workers } = report;
  const wantsJson = agentNode(graph, rootOf(graph)).output || graph.check.when?.some(({ pointer }) => pointer);
  const result = ((wantsJson && findJson(summary)) || { value: unwrapJson(summary) }).value;
  return { result: failure ? undefined : result, cost: { usage, costUsd }, workers, failure };
}
