// A run's state is its journal, folded. Users keep journals across releases: add only optional fields.
import type { Journal } from "../client/runs.ts";
import type { Budget } from "../contract/budget.ts";
import type { Changes } from "../contract/changes.ts";
import type { Verification } from "../contract/prompt.ts";
import type { SupervisorPlan, WorkerReport, WorkerStatus } from "../contract/supervisor.ts";
import type { Cost } from "../contract/supervisor-api.ts";
import { addCost, addUsage, usageOf } from "../contract/usage.ts";

export interface ToolCall {
  id: string;
  name: string;
  input: unknown;
}

/** One reply of the supervisor's model, and the results of its calls so far. */
export interface Step {
  text: string;
  calls: ToolCall[];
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
}

export interface Worker extends WorkerReport {
  turns: Turn[];
  /** The latest tool that it called. Not journalled. */
  activity?: string;
}

export interface Ending {
  status: "completed" | "stopped" | "budget_exhausted";
  summary: string;
}

export type Entry =
  | { type: "started"; plan: SupervisorPlan; head: Changes }
  /** With no `reply`, the end of a supervising agent's turn. */
  | { type: "asked"; cost: Cost; reply?: Omit<Step, "results"> }
  | { type: "answered"; result: string; eventsSeen: number }
  /** `cost` is that of the turn before, when this one follows at once. */
  | { type: "turn"; workerId: string; label: string; sandboxId?: string; turn: Turn; cost?: Cost }
  | { type: "worker"; workerId: string; status: WorkerStatus; message: string; cost?: Cost; head?: Changes }
  | { type: "verified"; verification: Verification; changesId: string }
  | { type: "removed"; workerId: string }
  | { type: "ended"; ending: Ending };

export const noCost = (): Cost => ({ usage: usageOf(), costUsd: 0 });
export const sumCosts = (left: Cost, right: Cost): Cost => ({
  usage: addUsage(left.usage, right.usage),
  costUsd: addCost(left.costUsd, right.costUsd),
});

export class Run {
  readonly workers = new Map<string, Worker>();
  readonly steps: Step[] = [];
  /** The ids of workers that came to rest, in order. */
  readonly events: string[] = [];
  eventsSeen = 0;
  /** Finished turns of an agent that supervises. */
  leadTurns = 0;
  cost: Cost = noCost();
  checked?: { verification: Verification; changesId: string };
  ending?: Ending;
  /** What the supervisor itself is doing. Not journalled. */
  activity = "thinking";
  /** A worker was refused with nothing left to refund. Not journalled. */
  starved = false;

  constructor(
    readonly id: string,
    readonly plan: SupervisorPlan,
    /** All the work that has been merged. */
    public head: Changes,
    private readonly journal: Journal<Entry>,
    private readonly onEntry: (run: Run, entry: Entry) => void,
  ) {
    for (const entry of journal.entries) this.apply(entry);
  }

  async record(entry: Entry): Promise<void> {
    await this.journal.append(entry);
    this.apply(entry);
    this.onEntry(this, entry);
  }

  private apply(entry: Entry): void {
    if (entry.type === "asked") {
      this.cost = sumCosts(this.cost, entry.cost);
      if (entry.reply) this.steps.push({ ...entry.reply, results: [] });
      else this.leadTurns++;
    } else if (entry.type === "answered") {
      this.steps.at(-1)?.results.push(entry.result);
      this.eventsSeen = entry.eventsSeen;
    } else if (entry.type === "turn") {
      const { workerId, label, sandboxId, turn } = entry;
      const fresh: Worker = {
        workerId,
        label,
        sandboxId,
        task: turn.text,
        status: "running",
        message: "",
        turns: [],
        ...noCost(),
      };
      const worker = this.workers.get(workerId) ?? fresh;
      Object.assign(worker, sumCosts(worker, entry.cost ?? noCost()), { status: "running" });
      worker.turns.push(turn);
      this.workers.set(workerId, worker);
    } else if (entry.type === "worker") {
      const { workerId, status, message, cost = noCost(), head = this.head } = entry;
      const worker = this.workers.get(workerId) as Worker;
      Object.assign(worker, sumCosts(worker, cost), { status, message });
      this.head = head;
      if (status !== "interrupted" && status !== "cancelled") this.events.push(workerId);
    } else if (entry.type === "removed") (this.workers.get(entry.workerId) as Worker).sandboxId = undefined;
    else if (entry.type === "verified") this.checked = entry;
    else if (entry.type === "ended") this.ending = entry.ending;
  }
}
