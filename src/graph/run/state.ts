// A graph run's state, which is rebuilt by applying its log's entries in order.

import type { RunStatus } from "../../api/graph/report.ts";
import type { LogEntry } from "../../api/run.ts";
import { type Cost, noCost, sumCosts } from "../../api/usage.ts";
import { TangleError, type WireError } from "../../base/errors.ts";
import { type GraphBudget, isIteration } from "../../formats/graph/graph.ts";
import { isObject } from "../../formats/profile/shapes.ts";
import type { Candidate, Drafted, Entry, GraphEvent, Outcome } from "./entries.ts";
import type { GateAnswer, Plan, SeatOptions, Terms } from "./request.ts";
import { scopesAround, type Visit } from "./visit.ts";
import { replay, Walk } from "./walk.ts";

/** What has gone into a visit. It outlasts a revision of the graph, so that no spend is forgotten. */
export interface VisitWork extends Cost, Omit<Outcome, "visit" | "cost"> {
  attempts: number;
  startedAt?: number;
  /** When the attempt that has not ended began. */
  openSince?: number;
  durationMs: number;
  seat?: string;
  limitedUntil?: string;
  merged?: Extract<Entry, { type: "merged" }>;
  draft?: Drafted;
  /** Of its last attempt. A resume clears it. */
  error?: WireError;
  reused?: boolean;
}

/** Lays later seat flags over earlier ones. A new --seat-account or --seat-command replaces both of the old. */
export function mergeSeatOptions(
  { account, command, credential, ...earlier }: SeatOptions,
  later: SeatOptions = {},
): SeatOptions {
  return { ...earlier, ...(!later.account && !later.command && { account, command, credential }), ...later };
}

export class RunState {
  walk: Walk;
  seats: SeatOptions = {};
  answers: GateAnswer[] = [];
  defaultAnswers?: GateAnswer[];
  stoppedAs?: RunStatus;
  readonly workByVisit = new Map<string, VisitWork>();
  /** Visits that failed since the run was last resumed. */
  readonly failures: string[] = [];
  /** By item, how often a revision came after it had ended. It may then run again, and its old budget is closed. */
  readonly reopenings = new Map<string, number>();
  /** By scope, the iterations that have begun in it, and the time that its visits have taken. */
  private readonly used = new Map<string, { iterations: number; durationMs: number }>();
  private overrides: Partial<GraphBudget> = {};
  /** The attempts that have not ended, each with the totals that its time is added to: its own and its scopes'. */
  private readonly open = new Map<VisitWork, { durationMs: number }[]>();
  private clock = { activeMs: 0, at: 0 };

  constructor(
    readonly id: string,
    readonly baseId: string,
    public plan: Plan,
  ) {
    this.walk = new Walk(plan.graph);
  }

  get budget(): GraphBudget {
    return { ...this.plan.graph.budget, ...this.overrides };
  }

  /** A node has failed, so no more start. A failure in a flow that has ended since does not count. */
  get hasFailed(): boolean {
    return this.failures.some((id) => !this.walk.visits.get(id)?.cancelled);
  }

  /** Time with a node running, up to `now` or else to the last entry. */
  activeMs(now = this.clock.at): number {
    return this.clock.activeMs + (this.open.size > 0 ? Math.max(0, now - this.clock.at) : 0);
  }

  workOn(visit: string): VisitWork {
    return this.workByVisit.getOrInsertComputed(visit, () => ({ attempts: 0, durationMs: 0, ...noCost() }));
  }

  usedIn(scope: string): { iterations: number; durationMs: number } {
    return this.used.getOrInsert(scope, { iterations: 0, durationMs: 0 });
  }

  /** The checkpoint that the visit begins from, if that is known yet. */
  inputOf({ id, after }: Visit): string | undefined {
    const merged = this.workByVisit.get(id)?.merged;
    if (merged || after.length > 1) return merged?.changesId;
    return after[0]?.finished?.changesId ?? this.baseId;
  }

  apply(entry: Entry): void {
    if (entry.type === "started" || entry.type === "resumed") this.resume(entry, entry.at);
    else if (entry.type === "revised") this.revise(entry);
    else if (entry.type === "answered") this.queue(entry.answers);
    else if (entry.type === "rested") this.stoppedAs = entry.status;
    else {
      this.clock = { activeMs: this.activeMs(entry.at), at: entry.at };
      if ("visit" in entry) this.record(entry, this.workOn(entry.visit));
    }
  }

  private resume({ seats, budget, answers = [], defaultAnswers }: Terms, at: number): void {
    // The time for which nobody ran it does not count.
    for (const [work, accounts] of this.open) {
      for (const account of accounts) account.durationMs += this.clock.at - (work.openSince ?? 0);
      work.openSince = at;
    }
    this.clock.at = at;
    this.stoppedAs = undefined;
    this.seats = mergeSeatOptions(this.seats, seats);
    this.overrides = { ...this.overrides, ...budget };
    this.queue(answers);
    this.defaultAnswers = defaultAnswers ?? this.defaultAnswers;
    for (const visit of this.failures.splice(0)) this.workOn(visit).error = undefined;
  }

  private revise({ graph, source }: Pick<Plan, "graph" | "source">): void {
    const old = this.walk;
    for (const { id, item, ending } of new Set([...old.visits.values()].map(({ scope }) => scope)))
      if (item && ending) this.reopenings.set(id, (this.reopenings.get(id) ?? 0) + 1);
    this.plan = { ...this.plan, graph, source };
    this.walk = replay(graph, old);
    const unfinished = [...this.workByVisit].filter(([id]) => !this.walk.visits.get(id)?.finished);
    for (const [, work] of unfinished) Object.assign(work, { merged: undefined, reused: undefined, draft: undefined });
  }

  private record(entry: Extract<Entry, { visit: string }>, work: VisitWork): void {
    const visit = this.walk.visits.get(entry.visit);
    const accounts = visit ? scopesAround(visit.scope).map(({ id }) => this.usedIn(id)) : [];
    work.limitedUntil = entry.type === "limited" ? entry.until : undefined;
    if (entry.type === "merged") work.merged = entry;
    else if (entry.type === "began") {
      if (work.attempts === 0 && visit && isIteration(visit.node)) for (const used of accounts) used.iterations++;
      const { seat, at } = entry;
      Object.assign(work, { attempts: work.attempts + 1, startedAt: work.startedAt ?? at, openSince: at, seat });
      this.open.set(work, [work, ...accounts]);
    } else if (entry.type === "drafted") {
      Object.assign(work, sumCosts(work, entry.cost ?? noCost()), { draft: entry, transcript: entry.transcript });
    } else if (entry.type !== "limited") {
      const { cost, changesId, transcript = work.transcript, verification } = entry;
      const tookMs = entry.at - (work.openSince ?? entry.at);
      for (const account of [work, ...accounts]) account.durationMs += tookMs;
      Object.assign(work, cost && sumCosts(work, cost), { openSince: undefined, changesId, transcript, verification });
      this.open.delete(work);
      if (entry.type === "interrupted") return;
      work.reused = entry.reused;
      work.error = entry.type === "failed" ? entry.error : undefined;
      if (entry.type === "finished" && entry.queued) this.takeAnswer(entry.queued);
      // A conversation that used up its corrections is not worth going on with.
      if (work.error?.code === "OUTPUT_INVALID") work.draft = undefined;
      if (entry.type === "finished" || entry.collected) this.walk.accept(entry);
      else this.failures.push(entry.visit);
    }
  }

  private queue(answers: GateAnswer[]): void {
    this.answers = [...this.answers.filter(({ gate }) => !answers.some((answer) => answer.gate === gate)), ...answers];
  }

  private takeAnswer(gate: string): void {
    const index = this.answers.findIndex((answer) => answer.gate === gate);
    if (index >= 0) this.answers.splice(index, 1);
  }
}

export const entryOf = (logged: LogEntry<GraphEvent>): Entry | undefined =>
  logged.event === "graph" ? { ...logged.data, at: logged.at } : undefined;

export const entriesIn = (log: Iterable<LogEntry<GraphEvent>>): Entry[] =>
  [...log].flatMap((logged) => entryOf(logged) ?? []);

export function foldRun(id: string, entries: Entry[]): RunState {
  const [first] = entries;
  if (first?.type !== "started") {
    throw new TangleError("INVALID_STATE", `Run ${id} was ended before it began`, {
      nextStep: "Delete it, and run the graph again.",
      fix: `tangle graph delete ${id}`,
    });
  }
  const state = new RunState(id, first.baseId, first.plan);
  for (const entry of entries) state.apply(entry);
  return state;
}

/** `name` is a visit's id, or a node for the latest visit to it. */
export function findVisit({ walk, id }: RunState, name: string): Visit {
  const visits = [...walk.visits.values()];
  const found = walk.visits.get(name) ?? visits.findLast(({ node }) => node.id === name);
  if (found) return found;
  const reached = [...new Set(visits.map(({ node }) => node.id))];
  throw new TangleError("USAGE", `Run ${id} did not reach ${name}`, {
    cause: `it reached ${reached.slice(0, 20).join(", ")}`,
    nextStep: "Name a node, or one visit to it as in review#2.",
    fix: `tangle graph inspect ${id}`,
  });
}

export interface Input {
  changesId: string;
  conflicts: string[];
  candidates?: Candidate[];
}

/** The conflicts that those visits left as they were. */
export const unresolvedBy = (after: Visit[]): string[] => after.flatMap(({ finished }) => finished?.conflicts ?? []);

/** Undefined while branches have yet to be merged for it. */
export function knownInput(state: RunState, visit: Visit): Input | undefined {
  const { merged } = state.workOn(visit.id);
  if (merged || visit.after.length > 1 || visit.files === "pick") return merged;
  return { changesId: state.inputOf(visit) as string, conflicts: unresolvedBy(visit.after) };
}

export function taskFor({ task }: Visit, { conflicts, candidates }: Input): unknown {
  if (candidates) return { ...(task as object), candidates: candidates.map(({ id, diff }) => ({ id, diff })) };
  return conflicts.length > 0 && isObject(task) ? { ...task, conflicts } : task;
}
