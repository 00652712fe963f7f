// The one visit of a flow with no entry: its root supervises the nodes that it delegates to.

import type { TeamEntry, TeamState } from "../../../api/supervisor-log.ts";
import { addCost, type Cost, type Usage, usageOf } from "../../../api/usage.ts";
import { TangleError } from "../../../base/errors.ts";
import {
  type AgentNode,
  capOf,
  capsSpend,
  collectsFailures,
  type Flow,
  type MapEdge,
  rootOf,
  withShares,
} from "../../../formats/graph/graph.ts";
import { describeMatch, unwrapJson, valueAt } from "../../../formats/graph/match.ts";
import { findJson, resultIn } from "../../../graph/answer.ts";
import { itemTask, joinTask } from "../../../graph/map-tasks.ts";
import { shortHash, type Visit } from "../../../graph/run/visit.ts";
import { workOf } from "../../supervise/report.ts";
import { NO_CAP, type Role, type Roles, type TeamMap } from "../../supervise/roles.ts";
import { supervise } from "../../supervise/supervise.ts";
import { checkAgainstSchema } from "../schema-check.ts";
import { correctionFor, fitted } from "./agent.ts";
import { sendBack } from "./continuation.ts";
import { type Done, inputOf, openBudgetFor, recordWait, type Step } from "./step.ts";

type TeamStep = Step<AgentNode>;

/** A visit whose nodes have been revised gets a new team. It goes into the names of sandboxes, so it is short. */
export function teamIdOf(runId: string, { id, scope }: Visit): string {
  const visitKey = shortHash(JSON.stringify([id, scope.flow.nodes]));
  return `team_${Bun.SHA256.hash(`${runId}.${visitKey}`, "hex").slice(0, 12)}`;
}

function agentNode({ nodes }: Flow, id: string): AgentNode {
  const node = nodes.find((one) => one.id === id);
  if (node?.kind === "agent") return node;
  throw new TangleError("UNSUPPORTED", `${id} must be an agent`, { cause: "only agents take part in delegation" });
}

async function objectionTo(
  answer: string,
  schema: Record<string, unknown>,
  signal: AbortSignal,
): Promise<string | undefined> {
  const found = findJson(answer);
  const problems = found ? await checkAgainstSchema(schema, found.value, signal) : ["It holds no JSON"];
  return problems.length > 0 ? correctionFor(problems) : undefined;
}

function roleFor(id: string, step: TeamStep): Role {
  const { visit, seats } = step;
  const node = agentNode(visit.scope.flow, id);
  const { profile, output, timeoutMs } = node;
  return {
    name: id,
    description: profile?.description,
    instructions: output && `Give your result as JSON that fits this schema: ${JSON.stringify(output)}`,
    objection: output && ((answer) => objectionTo(answer, output, step.signal)),
    timeoutMs,
    async takeSeat(preferred, signal) {
      const seat = await seats.take(node, { preferred, signal, onWait: (until) => recordWait(step, until) });
      const { label, ...terms } = seat;
      return { label, terms, recover: (failure) => seats.recover(node, seat, failure) };
    },
  };
}

const taskText = (task: unknown): string =>
  typeof task === "string" && task.trim() ? task : `Your task, as JSON:\n\n${fitted(task)}`;

function mapFor(edge: MapEdge, step: TeamStep): TeamMap {
  const { from, pointer, to = "", maxItems, concurrency, itemBudget = {} } = edge;
  const { scope } = step.visit;
  const { maxTokens, maxUsd, maxIterations, deadlineMs } = withShares(itemBudget, step.budgets.spendCapsOf(scope));
  const item = roleFor(to, step);
  const hasSchema = Boolean(agentNode(scope.flow, to).output);
  return {
    from,
    concurrency,
    item: { ...item, timeoutMs: deadlineMs ? Math.min(deadlineMs, item.timeoutMs ?? deadlineMs) : item.timeoutMs },
    join: roleFor(edge.join, step),
    collects: collectsFailures(edge),
    budget: capsSpend(itemBudget) ? { maxTokens, maxUsd } : undefined,
    itemsIn(answer) {
      const items = unwrapJson(valueAt(resultIn(answer, true), pointer));
      if (!Array.isArray(items)) return `${from}${pointer} is not a list`;
      if (items.length > maxItems) return `${from}${pointer} has ${items.length} items, and maxItems is ${maxItems}`;
      return items.length > 0 && [maxTokens, maxIterations, deadlineMs].includes(0)
        ? "its itemBudget allows nothing"
        : items;
    },
    itemText: (element, index) => taskText(itemTask(edge, element, index)),
    joinText(source, items, ended) {
      const settled = ended.map((one) => ("answer" in one ? { result: resultIn(one.answer, hasSchema) } : one));
      return taskText(joinTask(edge, source, items, settled));
    },
  };
}

function rolesOf(step: TeamStep, budgetId: string): Roles {
  const graph = step.visit.scope.flow;
  const root = rootOf(graph);
  const roles: Roles = { lead: roleFor(root, step), workers: [], analyses: [], maps: [], budgetId };
  const { continuation } = graph;
  if (continuation)
    roles.sendBack = (team, summary) => sendBack(step, continuation, team, submittedIn(summary, step.visit));
  for (const edge of graph.edges) {
    if (edge.kind === "maps") roles.maps.push(mapFor(edge, step));
    if (edge.kind !== "delegates" && edge.kind !== "analyzes") continue;
    const [to, maxTasks] = [edge.to, capOf(edge)];
    if (edge.kind === "analyzes")
      roles.analyses.push({ analyst: roleFor(edge.analyst, step), over: edge.over, to, maxTasks });
    else if (edge.from === root)
      roles.workers.push({ ...roleFor(to, step), maxTasks, resumes: edge.continuity === "resume" });
    else throw new TangleError("UNSUPPORTED", `${edge.from} cannot delegate`, { cause: `only the root, ${root}, may` });
  }
  return roles;
}

function taskOf({ scope: { flow: graph, item }, task }: Visit): string {
  const { describe, when = [], command } = graph.check;
  const conditions = when.map(describeMatch).join(" and ");
  const lines = [
    graph.describe ?? "Do what your instructions say.",
    item && taskText(task),
    describe && `Deliver: ${describe}`,
    conditions &&
      `Submit JSON. It passes if, in {"${rootOf(graph)}": <your result>}, ${conditions}. Say only what is true.`,
    command && `The merged files must then pass: ${command.command}`,
  ];
  return lines.filter(Boolean).join("\n");
}

function progressOf({ workers }: TeamState, entry: TeamEntry): string | undefined {
  if (entry.type === "map-refused") return entry.reason;
  if (entry.type === "sent-back") return `sent back, as the check wants ${entry.failed.join(" and ")}`;
  if (entry.type !== "turn" && entry.type !== "worker") return undefined;
  const name = `${workers.get(entry.workerId)?.role} (${entry.workerId})`;
  if (entry.type === "worker")
    return `${name}: ${entry.status}${entry.status === "failed" ? `: ${entry.message}` : ""}`;
  const { conflicts, corrections } = entry.turn;
  return `${name}: ${conflicts ? "resolving conflicts" : corrections ? "correcting its answer" : "working"}`;
}

/** What the root submitted: JSON if the graph reads into it, and otherwise its words. */
function submittedIn(summary: string, { node, scope }: TeamStep["visit"]): unknown {
  const wantsJson = node.output || scope.flow.check.when?.some(({ pointer }) => pointer);
  const found = wantsJson ? findJson(summary) : undefined;
  return found ? found.value : unwrapJson(summary);
}

/** A team reports all that it has ever spent, while an attempt logs only its own part. */
function since(earlier: Cost, total: Cost): Cost {
  const counts = Object.entries(total.usage).map(([key, count]) => [key, count - earlier.usage[key as keyof Usage]]);
  return { usage: usageOf(Object.fromEntries(counts)), costUsd: addCost(total.costUsd, -(earlier.costUsd ?? 0)) };
}

export async function runTeamStep(step: TeamStep): Promise<Done> {
  const { context, signal, state, visit, sandbox, run, outcome } = step;
  const { changesId } = await inputOf(step);
  const budgetId = await openBudgetFor(step);
  if (!budgetId) return undefined;
  step.begin();
  // The team's own entries say what its sandbox holds.
  const { id: sandboxId } = (await sandbox.reclaim()) ?? (await sandbox.prepare(signal, changesId));
  const teamId = teamIdOf(state.id, visit);
  const earlier = state.workOn(visit.id).attempts > 1 ? [...run.history()] : [];
  const entries = earlier.flatMap(({ event, data }) => (event === "team" && data.teamId === teamId ? data.entry : []));
  function append(entry: TeamEntry, team: TeamState): void {
    run.log({ event: "team", data: { teamId, entry } });
    const text = progressOf(team, entry);
    if (text) run.log({ event: "visit.note", data: { visit: visit.id, text } });
  }
  const caps = { ...state.budget, ...visit.scope.item?.mapping.edge.itemBudget };
  const { maxTokens = NO_CAP, maxIterations = NO_CAP } = caps;
  const plan = { task: taskOf(visit), maxTokens, maxIterations, lead: null, sandboxId };
  const supervision = { id: teamId, plan, log: { entries, append }, roles: rolesOf(step, budgetId) };
  const { state: team, failure } = await supervise({ ...context, signal }, supervision);
  const { summary = "", usage, costUsd, workers } = workOf(team);
  outcome.cost = since(state.workOn(visit.id), { usage, costUsd });
  outcome.transcript = workers.map(({ label, task, status, message }) => {
    return { type: "tool", tool: label, input: task, output: `${status}: ${message}`, failed: status === "failed" };
  });
  outcome.changesId = (await sandbox.checkpoint()).changesId;
  if (failure) throw failure;
  return { result: submittedIn(summary, visit), changesId: outcome.changesId };
}
