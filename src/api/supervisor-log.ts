// What a supervised team logs, and the state that follows from it. No I/O.
// Users keep logs across releases: add only optional fields.

import type { Budget } from "./budget.ts";
import type { Changes } from "./changes.ts";
import type { SupervisorPlan, WorkerReport, WorkerStatus } from "./supervisor.ts";
import { type Cost, noCost, sumCosts } from "./usage.ts";
import type { Verification } from "./verification.ts";

export interface ToolCall {
  id: string;
  name: string;
  input: unknown;
}

/** One reply of the supervisor's model, and the results of its calls so far. */
export interface Step {
  text: string;
  calls: ToolCall[];
  /** The reply in its API's own form. Providers want its signatures and reasoning back unchanged. */
  received?: object[];
  results: string[];
}

export interface Turn {
  text: string;
  share: Budget;
  /** The changes that its own are measured from when they are merged. */
  from: string;
  /** The tool call that asked for it, so that a resumed run does not ask twice. */
  cause?: string;
  /** How many turns in a row have been spent on conflicts. */
  conflicts?: number;
  /** How many times its answer has been sent back. */
  corrections?: number;
  /** The analysts whose findings it passes on. */
  told?: string[];
}

/** A worker's place in a map. */
export interface Mapped {
  /** By their places among the roles' maps and among the results. */
  map: number;
  source: number;
  /** The item's. The join has none. */
  index?: number;
}

/** What a graph's check said of a result that was sent back. */
export interface SentBack {
  /** The tool call that submitted it. */
  cause: string;
  note: string;
  /** The parts of the check that passed, and that failed. */
  passed: string[];
  failed: string[];
  /** How many results workers had delivered by then. */
  delivered: number;
  /** How many attempts in a row have made no progress. */
  barren: number;
}

export interface Worker extends WorkerReport {
  turns: Turn[];
  /** The label of the seat that it last ran on. */
  seat?: string;
  /** For an analyst, the analysis that it carries out, by its place among the roles. */
  analysis?: number;
  mapped?: Mapped;
  /** The latest tool that it called in this turn. */
  activity?: string;
}

export type Identity = Pick<Worker, "workerId" | "label" | "sandboxId" | "role" | "analysis" | "mapped">;

export interface Ending {
  /** `unfit`: the supervisor's role would not take its result. */
  status: "completed" | "stopped" | "budget_exhausted" | "unfit";
  summary: string;
  /** It stopped after a worker was refused for want of budget. */
  starved?: boolean;
}

export type Caps = Pick<SupervisorPlan, "maxTokens" | "maxIterations">;

export type TeamEntry =
  | { type: "started"; plan: SupervisorPlan; head: Changes }
  /** With no `reply`, or with `endsTurn`, the end of a supervising agent's turn. */
  | { type: "asked"; cost: Cost; reply?: Omit<Step, "results">; endsTurn?: boolean }
  | { type: "answered"; result: string; eventsSeen: number }
  /** `cost` is that of the turn before, when this one follows at once. */
  | ({ type: "turn"; turn: Turn; cost?: Cost } & Identity)
  /** With no `workerId`, it is the supervisor's. */
  | { type: "seated"; workerId?: string; seat: string }
  | { type: "worker"; workerId: string; status: WorkerStatus; message: string; cost?: Cost; head?: Changes }
  | { type: "activity"; workerId: string; activity: string }
  | { type: "verified"; verification: Verification; changesId: string }
  | { type: "noted"; workerId: string; notes?: string[] }
  | { type: "removed"; workerId: string }
  | { type: "ended"; ending: Ending }
  | { type: "objected" }
  | ({ type: "sent-back" } & SentBack)
  /** The map `key`, over a result of that worker, starts nothing more. */
  | { type: "map-refused"; key: string; workerId: string; reason: string }
  | { type: "delivered" }
  /** `head` is the result's sandbox as the user left it, if the run had been delivered. */
  | { type: "reopened"; caps?: Caps; head?: Changes };

export type SuperviseEvent = { event: "team"; data: TeamEntry };

/** What it was last asked to do, leaving out the turns that mend conflicts and answers. */
const instructionOf = ({ turns, task }: Worker): string => turns.findLast(({ cause }) => cause)?.text ?? task;

export class TeamState {
  readonly workers = new Map<string, Worker>();
  readonly steps: Step[] = [];
  /** The ids of workers that stopped working, in order. */
  readonly events: string[] = [];
  eventsSeen = 0;
  /** Each answer whose work was merged, in order. */
  readonly results: { worker: Worker; task: string; answer: string }[] = [];
  /** The label of the seat that a supervising agent last ran on. */
  seat?: string;
  /** Finished turns of an agent that supervises. */
  leadTurns = 0;
  /** How many of its results have been sent back. */
  objections = 0;
  readonly sentBack: SentBack[] = [];
  readonly refusedMaps = new Map<string, { workerId: string; reason: string }>();
  cost: Cost = noCost();
  checked?: { verification: Verification; changesId: string };
  ending?: Ending;
  /** The run's sandbox holds the result, and is the user's to change. */
  delivered = false;
  /** Its caps are higher than those that it began with. */
  raised = false;

  constructor(
    public plan: SupervisorPlan,
    /** All the work that has been merged. */
    public head: Changes,
  ) {}

  /** The supervisor's first tool call that has no result yet. */
  get nextCall(): ToolCall | undefined {
    const step = this.steps.at(-1);
    return step?.calls[step.results.length];
  }

  /** The check's result, unless more has been merged since. */
  get verification(): Verification | undefined {
    return this.checked?.changesId === this.head.id ? this.checked.verification : undefined;
  }

  apply(entry: TeamEntry): void {
    if (entry.type === "asked") {
      this.cost = sumCosts(this.cost, entry.cost);
      if (entry.reply) this.steps.push({ ...entry.reply, results: [] });
      if (!entry.reply || entry.endsTurn) this.leadTurns++;
    } else if (entry.type === "answered") {
      this.steps.at(-1)?.results.push(entry.result);
      this.eventsSeen = entry.eventsSeen;
    } else if (entry.type === "turn") {
      const { type, turn, cost, ...identity } = entry;
      const { workerId } = identity;
      const fresh: Worker = { ...identity, task: turn.text, status: "running", message: "", turns: [], ...noCost() };
      const worker = this.workers.get(workerId) ?? fresh;
      Object.assign(worker, sumCosts(worker, cost ?? noCost()), { status: "running", activity: undefined });
      worker.turns.push(turn);
      this.workers.set(workerId, worker);
    } else if (entry.type === "worker") {
      const { workerId, status, message, cost = noCost(), head = this.head } = entry;
      const worker = this.workers.get(workerId) as Worker;
      Object.assign(worker, sumCosts(worker, cost), { status, message, activity: undefined });
      this.head = head;
      if (status === "merged") this.results.push({ worker, task: instructionOf(worker), answer: message });
      // The supervisor hears of a map's join, and not of its items.
      const isItem = worker.mapped?.index !== undefined;
      if (status !== "interrupted" && status !== "cancelled" && !isItem) this.events.push(workerId);
    } else if (entry.type === "map-refused") {
      this.refusedMaps.set(entry.key, entry);
      this.events.push(entry.workerId);
    } else if (entry.type === "sent-back") this.sentBack.push(entry);
    else if (entry.type === "removed") (this.workers.get(entry.workerId) as Worker).sandboxId = undefined;
    else if (entry.type === "noted") (this.workers.get(entry.workerId) as Worker).notes = entry.notes;
    else if (entry.type === "activity") (this.workers.get(entry.workerId) as Worker).activity = entry.activity;
    else if (entry.type === "verified") this.checked = entry;
    else if (entry.type === "ended") this.ending = entry.ending;
    else if (entry.type === "reopened") this.reopen(entry.caps, entry.head);
    else if (entry.type === "delivered") this.delivered = true;
    else if (entry.type === "objected") this.objections++;
    else if (entry.type === "seated") (this.workers.get(entry.workerId ?? "") ?? this).seat = entry.seat;
  }

  private reopen(caps: Caps | undefined, head = this.head): void {
    Object.assign(this, { ending: undefined, objections: 0, delivered: false, head });
    // One that lacked budget may now go on, and the others are refused again.
    this.refusedMaps.clear();
    if (caps) Object.assign(this, { plan: { ...this.plan, ...caps }, raised: true });
  }
}

/** Gives the state with the entry applied. There is none until the team has started. */
export function withEntry(state: TeamState | undefined, entry: TeamEntry): TeamState | undefined {
  if (entry.type === "started") return new TeamState(entry.plan, entry.head);
  state?.apply(entry);
  return state;
}

export const stateOf = (entries: TeamEntry[]): TeamState | undefined => entries.reduce(withEntry, undefined);
