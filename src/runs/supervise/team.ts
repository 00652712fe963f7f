// The workers: their sandboxes, turns and shares, and merging what they finish.
import type { Budget, BudgetState } from "../../api/budget.ts";
import type { Changes } from "../../api/changes.ts";
import { PromptFold, type PromptUpdate } from "../../api/prompt-fold.ts";
import type { SupervisorPlan, WorkerStatus } from "../../api/supervisor.ts";
import type { Identity, Turn, Worker } from "../../api/supervisor-log.ts";
import type { Cost } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import type { Context } from "../../engine/engine.ts";
import { type Merge, mergeChanges } from "../../engine/sandboxes/merge.ts";
import { causeOf, itemBudgetId, type MapStep, mapSteps, NO_BUDGET } from "./maps.ts";
import { analysisDue, isAtWork, MAX_CORRECTIONS, requireTaskAllowed, roleOf, withFindings } from "./roles.ts";
import {
  capture,
  checkOut,
  costOf,
  type MemberOutcome,
  runMemberTurn,
  type Supervision,
  sandboxFor,
} from "./supervision.ts";

const MAX_CONFLICT_TURNS = 2;
const MAX_ACTIVITY_LENGTH = 300;
const TURN_TIMEOUT_MS = 60 * 60_000;

const lastTurn = ({ turns }: Worker): Turn => turns.at(-1) as Turn;

const conflictPrompt = (paths: string[]): string =>
  `Other workers' changes are now merged into your files, and these conflict with yours: ${paths.join(", ")}. ` +
  "Resolve each so that both sides' intent holds, and leave no conflict markers. " +
  "Where there are no markers your version was kept, and `git diff HEAD^` shows the other.";

/** Without --max-workers, two workers fit at once. */
const DEFAULT_SHARE = 0.4;
/** Never reserved for a worker, so that the supervisor can still wait for it and submit. */
const HEADROOM = 0.1;
/** While others have something to refund, waiting beats starting on less than this much of a share. */
const LEAST_PART = 0.25;

/** What a worker's next turn reserves, or nothing if too little is free. */
function shareOf(plan: SupervisorPlan, { free }: BudgetState, othersRunning: boolean): Budget | undefined {
  const part = (max: number, left: number | null): number => {
    const whole = Math.max(1, Math.floor(plan.maxWorkers ? max / plan.maxWorkers : max * DEFAULT_SHARE));
    const granted = Math.min(whole, (left ?? max) - Math.ceil(max * HEADROOM));
    return othersRunning && granted < whole * LEAST_PART ? 0 : granted;
  };
  const maxTokens = part(plan.maxTokens, free.tokens);
  const maxIterations = part(plan.maxIterations, free.iterations);
  return maxTokens > 0 && maxIterations > 0 ? { maxTokens, maxIterations } : undefined;
}

export class Team {
  private readonly active = new Map<string, { stop: AbortController; done: Promise<void> }>();
  /** Not cut short with the run, so that the work of a turn that has ended is still merged. */
  private readonly context: Context;
  /** What broke outside any agent, such as the disk. */
  private fault?: unknown;

  constructor(private readonly run: Supervision) {
    this.context = run.uncancelled;
  }

  get busy(): boolean {
    return this.active.size > 0;
  }

  /** The ids of the running workers, including those whose turn is about to start again. */
  get running(): string[] {
    return [...this.run.workers.values()].filter(isAtWork).map(({ workerId }) => workerId);
  }

  /** Rejoins the turns that an earlier engine left, and restarts those that it stopped. */
  async resume(): Promise<void> {
    for (const worker of this.run.workers.values()) if (isAtWork(worker)) this.launch(worker);
    await this.exclusively(() => this.startDue());
  }

  spawn({ task, label, role }: { task: string; label?: string; role?: string }, cause: string): Promise<string> {
    return this.exclusively(async () => {
      requireTaskAllowed(this.run, role);
      const share = this.requireShare();
      return this.start({ label, role }, { ...withFindings(this.run, role, task), share, cause });
    });
  }

  /** Stops the worker if it is running, and gives it another turn in the same conversation. */
  async steer(worker: Worker, text: string, cause: string): Promise<void> {
    if (!worker.sandboxId) throw new TangleError("VALIDATION_ERROR", `${worker.workerId} is gone: spawn another`);
    requireTaskAllowed(this.run, worker.role);
    await this.stop(worker.workerId);
    await this.exclusively(async () => {
      const share = this.requireShare();
      let { from } = lastTurn(worker);
      if (worker.status === "merged") {
        from = this.run.head.id;
        await checkOut(this.context, worker.sandboxId as string, from);
      }
      this.begin(worker, { ...withFindings(this.run, worker.role, text), share, from, cause });
    });
    this.launch(worker);
  }

  async cancel(worker: Worker): Promise<void> {
    const { workerId, message } = worker;
    await this.stop(workerId);
    if (worker.status !== "merged" && worker.status !== "reported")
      this.run.record({ type: "worker", workerId, status: "cancelled", message });
    if (worker.mapped) await this.exclusively(() => this.startDue());
  }

  /** Resolves when any running worker stops working. */
  async nextStop(): Promise<void> {
    await Promise.race([...this.active.values()].map(({ done }) => done));
    this.throwIfFaulty();
  }

  /** Resolves when no merge is under way, and so the analysts and maps of every result have started. */
  afterMerges(): Promise<void> {
    return this.exclusively(async () => {});
  }

  throwIfFaulty(): void {
    this.run.context.signal.throwIfAborted();
    if (this.fault) throw this.fault;
  }

  async stopAll(): Promise<void> {
    // A worker that finishes meanwhile starts its analysts.
    while (this.busy) await Promise.all([...this.active.keys()].map((id) => this.stop(id)));
  }

  /** Merges a worker's unfinished work if that is clean, and says whether it was. */
  async salvage(worker: Worker): Promise<boolean> {
    const { workerId, status, message } = worker;
    const { changes, conflicts } = await this.merge(worker);
    if (conflicts.length === 0) this.run.record({ type: "worker", workerId, status, message, head: changes });
    return conflicts.length === 0;
  }

  private async stop(workerId: string): Promise<void> {
    const active = this.active.get(workerId);
    active?.stop.abort(new TangleError("CANCELLED", "The supervisor stopped this worker"));
    await active?.done;
  }

  /** Shares and merges are decided one at a time. */
  private exclusively<T>(work: () => Promise<T>): Promise<T> {
    return oneAtATime(`team ${this.run.id} in ${this.context.home}`, work);
  }

  private async start(
    { label, ...part }: Partial<Pick<Identity, "label" | "role" | "analysis" | "mapped">>,
    turn: Omit<Turn, "from">,
  ): Promise<string> {
    const { run, context } = this;
    const workerId = `w${run.workers.size + 1}`;
    const { id: sandboxId } = sandboxFor(run, workerId);
    if (run.head.commits > 0 || run.head.files.length > 0) await checkOut(context, sandboxId, run.head.id);
    this.begin({ ...part, workerId, label: label ?? part.role ?? workerId, sandboxId }, { ...turn, from: run.head.id });
    this.launch(run.workers.get(workerId) as Worker);
    return workerId;
  }

  /** Starts the analysts and the maps' workers that the results so far call for. */
  private async startDue(): Promise<void> {
    const { run, context } = this;
    for (const worker of run.workers.values()) {
      const id = itemBudgetId(run, worker.mapped);
      if (id && worker.status !== "running" && worker.status !== "interrupted") context.ledger.close(id);
    }
    await this.startAnalysts();
    for (let moved = true; moved; ) {
      moved = false;
      for (const step of mapSteps(run)) moved = (await this.advanceMap(step)) || moved;
    }
  }

  /** False if it has to wait for the budget that other items hold. */
  private async advanceMap(step: MapStep): Promise<boolean> {
    const { run, context } = this;
    const { key, map, source } = step;
    if ("refusal" in step) {
      const reason = `${map.join.name} did not run: ${step.refusal}`;
      run.starved ||= step.refusal === NO_BUDGET;
      run.record({ type: "map-refused", key, workerId: source.workerId, reason });
      return true;
    }
    const { mapped, text } = step;
    const id = itemBudgetId(run, mapped);
    try {
      if (id) context.ledger.open({ id, parentId: run.roles?.budgetId }, map.budget ?? {});
    } catch (thrown) {
      if (TangleError.from(thrown).code !== "BUDGET_EXHAUSTED") throw thrown;
      const willRefund = [...run.workers.values()].some(
        (worker) => isAtWork(worker) && itemBudgetId(run, worker.mapped),
      );
      return !willRefund && this.advanceMap({ key, map, source, refusal: NO_BUDGET });
    }
    const { name: role } = mapped.index === undefined ? map.join : map.item;
    const label = mapped.index === undefined ? role : `${role}[${mapped.index}]`;
    await this.start({ label, role, mapped }, { text, cause: causeOf(mapped), share: {} });
    return true;
  }

  private async startAnalysts(): Promise<void> {
    for (let due = analysisDue(this.run); due; due = analysisDue(this.run)) {
      const { text, cause, ...part } = due;
      await this.start(part, { text, cause, share: {} });
    }
  }

  private share(othersRunning: boolean): Turn["share"] | undefined {
    if (this.run.roles) return {};
    return shareOf(this.run.plan, this.context.ledger.describe(this.run.id), othersRunning);
  }

  private requireShare(): Turn["share"] {
    const { maxWorkers = Number.POSITIVE_INFINITY } = this.run.plan;
    if (this.active.size >= maxWorkers) throw new TangleError("CONCURRENT_LIMIT", "max-workers: await_event first");
    const share = this.share(this.busy);
    if (share) return share;
    if (this.busy) throw new TangleError("CONCURRENT_LIMIT", "budget-exhausted: await_event for a worker's refund");
    throw new TangleError("BUDGET_EXHAUSTED", "budget-exhausted: submit_result or stop");
  }

  private begin({ workerId, label, sandboxId, role, analysis, mapped }: Identity, turn: Turn, cost?: Cost): void {
    this.run.record({ type: "turn", workerId, label, sandboxId, role, analysis, mapped, turn, cost });
    try {
      this.reserve(this.run.workers.get(workerId) as Worker);
    } catch {
      // The turn is refused for the same reason, and reports it.
    }
  }

  /** It names both the turn's execution and its budget. */
  private turnId = ({ workerId, turns }: Worker): string => `${this.run.id}.${workerId}.${turns.length}`;

  private reserve(worker: Worker): void {
    if (this.run.roles) return;
    this.context.ledger.open({ id: this.turnId(worker), parentId: this.run.id }, lastTurn(worker).share);
  }

  private launch(worker: Worker): void {
    const stop = new AbortController();
    const signal = AbortSignal.any([stop.signal, this.run.context.signal]);
    const done = this.drive(worker, signal)
      .catch((thrown) => {
        this.fault ??= thrown;
        stop.abort(thrown);
      })
      .finally(() => this.active.delete(worker.workerId));
    this.active.set(worker.workerId, { stop, done });
  }

  private async drive(worker: Worker, signal: AbortSignal): Promise<void> {
    while (true) {
      if (worker.status === "interrupted" && !signal.aborted)
        await this.exclusively(async () => this.restartTurn(worker, lastTurn(worker)));
      if (worker.status !== "running") return;
      const outcome = await this.prompt(worker, signal);
      await this.exclusively(() => this.endTurn(worker, outcome).then(() => this.startDue()));
    }
  }

  private restartTurn(worker: Worker, turn: Omit<Turn, "share">): void {
    const share = this.share(false);
    const { workerId } = worker;
    if (share) this.begin(worker, { ...turn, share });
    else
      this.run.record({ type: "worker", workerId, status: "budget_exhausted", message: "No budget is left for it." });
  }

  private async prompt(worker: Worker, signal: AbortSignal): Promise<MemberOutcome> {
    const id = this.turnId(worker);
    const sandboxId = worker.sandboxId as string;
    const turn = { text: lastTurn(worker).text, sessionId: worker.workerId, executionId: id, budgetId: id };
    const request = { ...turn, timeoutMs: TURN_TIMEOUT_MS };
    const watch = (update: PromptUpdate): void => {
      if (update.event !== "tool.called") return;
      const call = `${update.data.tool} ${JSON.stringify(update.data.state.input)}`;
      this.run.record({ type: "activity", workerId: worker.workerId, activity: call.slice(0, MAX_ACTIVITY_LENGTH) });
    };
    try {
      this.reserve(worker);
      return await runMemberTurn(this.run, { worker, sandboxId, signal }, request, watch);
    } catch (thrown) {
      const failure = signal.aborted ? new TangleError("CANCELLED", "It was stopped") : TangleError.from(thrown);
      return new PromptFold().finish({ sandboxId, durationMs: 0 }, failure);
    }
  }

  private async merge(worker: Worker): Promise<Merge> {
    const { id: to, notes: found } = await capture(this.context, worker.sandboxId as string);
    const notes = found?.length ? found : undefined;
    if (notes || worker.notes) this.run.record({ type: "noted", workerId: worker.workerId, notes });
    return mergeChanges(this.context, this.run.head.id, { from: lastTurn(worker).from, to, message: worker.label });
  }

  private async endTurn(worker: Worker, { result, failure, retries }: MemberOutcome): Promise<void> {
    const { run, context } = this;
    const { workerId } = worker;
    const stopAs = (status: WorkerStatus, message: string, head?: Changes): void =>
      run.record({ type: "worker", workerId, status, message, head, cost: costOf(result) });
    // This refunds its share. A worker in a role, or one whose share was refused, has no budget of its own.
    if (context.ledger.has(this.turnId(worker))) context.ledger.close(this.turnId(worker));
    if (retries || failure?.code === "CANCELLED") return stopAs("interrupted", result.response ?? "");
    if (result.status === "awaiting_question")
      return stopAs(result.status, JSON.stringify(result.question ?? result.error));
    if (failure) return stopAs(result.status === "budget_exhausted" ? result.status : "failed", failure.summary);

    const { from, corrections = 0 } = lastTurn(worker);
    const objection = await roleOf(run, worker)?.objection?.(result.response ?? "");
    if (objection && corrections >= MAX_CORRECTIONS) return stopAs("failed", objection);
    if (objection)
      return this.begin(worker, { text: objection, share: {}, from, corrections: corrections + 1 }, costOf(result));
    if (worker.analysis !== undefined) return stopAs("reported", result.response ?? "");

    const { changes, conflicts } = await this.merge(worker);
    if (conflicts.length === 0) return stopAs("merged", result.response ?? "", changes);
    const attempts = (lastTurn(worker).conflicts ?? 0) + 1;
    const share = attempts <= MAX_CONFLICT_TURNS && this.share(false);
    if (!share) return stopAs("conflict", `Its work is not merged: it conflicts in ${conflicts.join(", ")}.`);
    await checkOut(context, worker.sandboxId as string, changes.id);
    // In a role, the answer is the worker's result, and this turn's takes its place.
    const text = conflictPrompt(conflicts) + (worker.role ? " Then give your answer to the task again." : "");
    this.begin(worker, { text, share, from: run.head.id, conflicts: attempts }, costOf(result));
  }
}
