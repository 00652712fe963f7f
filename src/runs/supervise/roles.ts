// A team whose parts are given beforehand, as a graph gives them, and the rules that it keeps. No I/O.

import type { Budget } from "../../api/budget.ts";
import type { SentBack, TeamState, Turn, Worker } from "../../api/supervisor-log.ts";
import { TangleError } from "../../base/errors.ts";
import type { TurnOrder } from "../turn.ts";

export const MAX_CORRECTIONS = 2;
/** Stands in the plan for a cap that the graph leaves out. */
export const NO_CAP = Number.MAX_SAFE_INTEGER;

export interface RoleSeat {
  label: string;
  terms: Pick<TurnOrder, "backend" | "connections" | "secrets">;
  /** Says whether to take a seat again. */
  recover(failure: TangleError): Promise<boolean>;
}

export interface Role {
  name: string;
  description?: string;
  /** Added to its task. */
  instructions?: string;
  timeoutMs?: number;
  /** May wait. `preferred` is a label. */
  takeSeat(preferred: string | undefined, signal: AbortSignal): Promise<RoleSeat>;
  /** What is wrong with an answer, in words for the agent. */
  objection?(answer: string): Promise<string | undefined>;
}

/** `maxTasks` counts spawns and steers. */
export interface WorkerRole extends Role {
  maxTasks: number;
  /** Each spawn after the first goes on in the same conversation. */
  resumes?: boolean;
}

/** `item` runs on each element of the list in a result of the role `from`, and then `join` on what became of them. */
export interface TeamMap {
  from: string;
  item: Role;
  join: Role;
  concurrency: number;
  /** The join runs even if items failed. */
  collects: boolean;
  /** What each item reserves. */
  budget?: Budget;
  /** The list, or why no item can run. */
  itemsIn(answer: string): unknown[] | string;
  itemText(item: unknown, index: number): string;
  joinText(source: string, items: unknown[], ended: ({ answer: string } | { reason: string })[]): string;
}

/** `analyst` reads each result of the roles in `over`, and the role `to` is told what it found. */
export interface Analysis {
  analyst: Role;
  over: string[];
  to: string;
  maxTasks: number;
}

/** With roles, the plan's `maxIterations` counts tasks: the supervisor's, its workers' and the analysts'. */
export interface Roles {
  lead: Role;
  workers: WorkerRole[];
  analyses: Analysis[];
  maps: TeamMap[];
  /** Says how to send a result back. With nothing, it is taken. */
  sendBack?(state: TeamState, summary: string): Promise<Omit<SentBack, "cause"> | undefined>;
  /** An open budget that all turns draw on, with no shares. */
  budgetId: string;
}

export type TeamWithRoles = TeamState & { roles?: Roles };

/** A worker that was cut short when the run last ended has lost its sandbox, and cannot go on. */
export const isAtWork = ({ status, sandboxId }: Worker): boolean =>
  sandboxId !== undefined && (status === "running" || status === "interrupted");

/** A map deals with its own workers' failures. */
export const isOpen = (worker: Worker): boolean =>
  worker.mapped ? isAtWork(worker) : !["merged", "reported", "cancelled"].includes(worker.status);

/** With no worker, the supervisor's. */
export function roleOf({ roles }: TeamWithRoles, worker?: Worker): Role | undefined {
  if (!worker) return roles?.lead;
  if (worker.mapped) return roles?.maps[worker.mapped.map]?.[worker.mapped.index === undefined ? "join" : "item"];
  if (worker.analysis !== undefined) return roles?.analyses[worker.analysis]?.analyst;
  return roles?.workers.find(({ name }) => name === worker.role);
}

/** A turn that starts again keeps its cause, and so counts once. */
function tasksOf({ workers }: TeamWithRoles, counts: (worker: Worker) => boolean = () => true): Set<string> {
  const turns = [...workers.values()].filter(counts).flatMap((worker) => worker.turns);
  return new Set(turns.flatMap(({ cause }) => cause ?? []));
}

export const hasTaskLeft = (run: TeamWithRoles): boolean => 1 + tasksOf(run).size < run.plan.maxIterations;

/** Throws a refusal if the supervisor may give that role no more tasks. */
export function requireTaskAllowed(run: TeamWithRoles, name: string | undefined): void {
  if (!run.roles) return;
  const role = run.roles.workers.find((one) => one.name === name);
  if (!role) throw new TangleError("VALIDATION_ERROR", `${name} takes no tasks from you`);
  if (tasksOf(run, (worker) => worker.role === name && worker.analysis === undefined).size >= role.maxTasks)
    throw new TangleError("VALIDATION_ERROR", `max-traversals: ${name} has had its ${role.maxTasks}`);
  if (!hasTaskLeft(run)) throw new TangleError("BUDGET_EXHAUSTED", "budget-exhausted: submit_result or stop");
}

/** The worker whose conversation a spawn goes on with, if any. `continuity` overrides the role's own. */
export function workerToResume(run: TeamWithRoles, name: string | undefined, continuity?: string): Worker | undefined {
  const resumes = run.roles?.workers.find((one) => one.name === name)?.resumes;
  if (!run.roles || !(continuity ? continuity === "resume" : resumes)) return undefined;
  const earlier = [...run.workers.values()].filter(({ role, sandboxId }) => role === name && sandboxId);
  const running = earlier.find(isAtWork);
  if (running)
    throw new TangleError(
      "VALIDATION_ERROR",
      `${name} cannot resume while ${running.workerId} runs: await or steer it`,
    );
  const finished = earlier.filter(({ status }) => status !== "cancelled");
  const lastStop = ({ workerId }: Worker): number => run.events.lastIndexOf(workerId);
  const latest = finished.sort((a, b) => lastStop(a) - lastStop(b)).at(-1);
  if (!latest && continuity)
    throw new TangleError("VALIDATION_ERROR", `${name} has no finished conversation to resume`);
  return latest;
}

/** The first result that an analyst has yet to start on. It follows from the log, so a kill loses none. */
export function analysisDue(
  run: TeamWithRoles,
): { role: string; analysis: number; text: string; cause: string } | undefined {
  if (!run.roles || !hasTaskLeft(run)) return undefined;
  for (const [analysis, { analyst, over, to, maxTasks }] of run.roles.analyses.entries()) {
    const done = tasksOf(run, (worker) => worker.analysis === analysis);
    for (const [index, { worker, task, answer }] of run.results.entries()) {
      const cause = `analysis.${analysis}.${index}`;
      if (done.size >= maxTasks || done.has(cause) || !over.includes(worker.role ?? "")) continue;
      const text = [
        `Analyze this result of ${worker.role} (${worker.workerId}). Its changes are in your files; yours are not kept.`,
        `Answer with your findings, which go to ${to}.`,
        JSON.stringify({ from: { node: worker.role, task, result: answer } }),
      ].join("\n");
      return { role: analyst.name, analysis, text, cause };
    }
  }
  return undefined;
}

/** The text, with the findings for that role which no task has passed on yet. */
export function withFindings(
  { roles, workers }: TeamWithRoles,
  role: string | undefined,
  text: string,
): Pick<Turn, "text" | "told"> {
  const all = [...workers.values()];
  const told = new Set(all.flatMap(({ turns }) => turns.flatMap((turn) => turn.told ?? [])));
  const fresh = all.filter(
    ({ workerId, status, analysis = -1 }) =>
      status === "reported" && roles?.analyses[analysis]?.to === role && !told.has(workerId),
  );
  if (fresh.length === 0) return { text };
  const findings = fresh.map((analyst) => `${analyst.role} found: ${analyst.message}`);
  return { text: [text, ...findings].join("\n\n"), told: fresh.map(({ workerId }) => workerId) };
}

export const unreadFindings = ({ events, eventsSeen, workers }: TeamWithRoles): boolean =>
  events.slice(eventsSeen).some((id) => workers.get(id)?.status === "reported" || workers.get(id)?.mapped);

export const describeRoles = ({ workers, analyses, maps }: Roles): string =>
  [
    "Give spawn_worker one of these as `role`. Each spawn or steer is one task.",
    ...workers.map(
      ({ name, description, maxTasks, resumes }) =>
        `- ${name} (tasks: at most ${maxTasks}${resumes ? "; each spawn resumes its conversation" : ""})${description ? `: ${description}` : ""}`,
    ),
    ...analyses.map(
      ({ analyst, over, to }) =>
        `${analyst.name} starts by itself on each result of ${over.join(", ")}. Its findings are for ${to}, and await_event shows them.`,
    ),
    ...maps.map(
      ({ from, item, join }) =>
        `${item.name} starts by itself on each item that ${from} lists, and then ${join.name}, whose result await_event shows.`,
    ),
    "The summary that you give submit_result is your result.",
  ].join("\n");
