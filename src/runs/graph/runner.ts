// Runs the visits that are due, each as soon as it is, until none is left or can go on.

import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { collectsFailures } from "../../formats/graph/graph.ts";
import type { Event } from "../../graph/run/entries.ts";
import type { GateAnswer } from "../../graph/run/request.ts";
import { isPending, type Scope, scopesAround, type Visit } from "../../graph/run/visit.ts";
import { Budgets } from "./budgets.ts";
import { type BlankSandbox, StepSandbox } from "./step-sandbox.ts";
import type { Done, Step } from "./steps/step.ts";

const MAX_RUNNING = 32;
/** A step whose pod a cluster took away starts again by itself, up to this many attempts. */
const MAX_ATTEMPTS_ON_LOST_PODS = 4;
const MIN_TICK_MS = 250;
/** The failures that are an item's own. An outage or a lost login stops the run instead, which can then go on. */
const ITEM_FAULTS =
  /^(COMMAND_FAILED|OUTPUT_INVALID|AGENT_FAILED|AWAITING_QUESTION|TIMEOUT|(MEMORY|DISK)_LIMIT|VERIFY_\w+|TESTS_CHANGED|MERGE_CONFLICT)$/;
/** The sandbox is out of reach, so what the attempt got done is found out when the run is resumed. */
const OUT_OF_REACH = /^(STREAM_INTERRUPTED|UNAVAILABLE|NETWORK_ERROR)$/;

export interface RunnerParts extends Pick<Step, "context" | "signal" | "state" | "seats" | "run"> {
  blank: BlankSandbox;
  /** Logs the event, and then applies it to the state. */
  record(event: Event): void;
  /** The benchmark gives one that does nothing. */
  perform(step: Step): Promise<Done>;
}

function isCollected({ scope }: Visit, { code, advice }: TangleError): boolean {
  const isOwn = ITEM_FAULTS.test(code) || (code === "BUDGET_EXHAUSTED" && advice.details?.item !== undefined);
  return isOwn && scopesAround(scope).some(({ item }) => item && collectsFailures(item.mapping.edge));
}

export class Runner {
  private readonly budgets: Budgets;
  private readonly sandboxKeys: Set<string>;
  /** By gate, how many of its visits have an answer. */
  private readonly answerCounts = new Map<string, number>();
  private readonly running = new Map<Visit, AbortController>();
  private readonly awaitingShare = new Set<Visit>();
  /** Visits that wait for an answer, or for the budget of an item that waits for one. */
  private readonly parked: Visit[] = [];
  private readonly claimed = new WeakSet<GateAnswer>();
  private readonly cleanups = new Set<Promise<unknown>>();
  private readonly stopping = new AbortController();
  private ended = Promise.withResolvers<void>();

  constructor(private readonly parts: RunnerParts) {
    const { context, state } = parts;
    this.budgets = new Budgets(context.ledger, state);
    const sandboxes = context.store.sandboxes.where("runId", state.id);
    this.sandboxKeys = new Set(sandboxes.flatMap(({ steps }) => steps?.key ?? []));
    for (const { node, finished } of state.walk.visits.values())
      if (node.kind === "gate" && finished) this.countAnswer(node.id);
  }

  /** Resolves when nothing more can run. Throws only what broke outside any node. */
  async run(): Promise<void> {
    const { signal } = this.parts;
    const interrupt = (): void => this.stop(signal.reason);
    signal.addEventListener("abort", interrupt);
    if (signal.aborted) interrupt();
    this.budgets.open(this.parts.state.walk.top);
    const { deadlineMs } = this.parts.state.budget;
    const tick = (): void => {
      try {
        if (this.running.size > 0) this.parts.record({ type: "ticked" });
      } catch (fault) {
        this.stop(fault);
      }
    };
    const ticking = deadlineMs ? setInterval(tick, Math.max(deadlineMs / 100, MIN_TICK_MS)) : undefined;
    for (this.advance(); this.running.size > 0; this.advance()) await this.ended.promise;
    clearInterval(ticking);
    signal.removeEventListener("abort", interrupt);
    await Promise.all(this.cleanups);
    if (this.stopping.signal.aborted && !signal.aborted) throw this.stopping.signal.reason;
  }

  /** Gives gates their answers while other nodes run. False once it is too late for that. */
  answer(answers: GateAnswer[]): boolean {
    if (this.running.size === 0) return false;
    this.parts.record({ type: "answered", answers });
    this.parts.state.walk.due.push(...this.parked.splice(0));
    this.advance();
    return true;
  }

  private stop(reason: unknown): void {
    this.stopping.abort(reason);
    for (const running of this.running.values()) running.abort(reason);
  }

  private advance(): void {
    const { walk, hasFailed } = this.parts.state;
    for (const over of walk.over.splice(0)) this.tidy(over);
    const halted = this.stopping.signal.aborted || hasFailed || walk.top.ending;
    let taken = 0;
    while (!halted && taken < walk.due.length && this.running.size < MAX_RUNNING) {
      const visit = walk.due[taken++] as Visit;
      if (isPending(visit)) this.launch(visit);
    }
    walk.due.splice(0, taken);
  }

  private tidy(over: Visit | Scope): void {
    if ("flow" in over) {
      if (over.item?.mapping.edge.itemBudget) this.later(async () => this.budgets.close(over));
    } else if (this.running.has(over)) this.running.get(over)?.abort(new TangleError("CANCELLED", "Its flow ended"));
    else if (!over.sandboxReused && this.sandboxKeys.delete(over.sandboxKey))
      this.later(() => this.sandboxOf(over).release());
  }

  /** Cleans up in the background. A failure there costs nothing but disk, so it is ignored. */
  private later(cleanup: () => Promise<unknown>): void {
    const done = cleanup().catch(() => {});
    this.cleanups.add(done);
    done.then(() => this.cleanups.delete(done));
  }

  private launch(visit: Visit): void {
    const running = new AbortController();
    this.running.set(visit, running);
    this.attempt(visit, running)
      .catch((fault) => this.stop(fault))
      .then((next) => {
        this.running.delete(visit);
        if (next === "again") this.parts.state.walk.due.push(visit);
        if (visit.cancelled || visit.finished) this.tidy(visit);
        this.ended.resolve();
        this.ended = Promise.withResolvers();
      });
  }

  private async attempt(visit: Visit, running: AbortController): Promise<"again" | undefined> {
    const { signal } = running;
    const { context, state } = this.parts;
    const step = this.stepFor(visit, signal);
    const deadline = visit.node.kind === "gate" ? undefined : this.budgets.deadline(visit);
    const timer =
      deadline && setTimeout(() => running.abort(deadline.error), Math.min(deadline.leftMs, LIMITS.timeoutMs));
    try {
      if (deadline && deadline.leftMs <= 0) throw deadline.error;
      const done = await this.parts.perform(step);
      if (done) this.parts.record({ type: "finished", visit: visit.id, ...step.outcome, ...done });
      // An answer may have come since the gate looked for one.
      else if (this.queuedFor(visit)) return "again";
      else this.parked.push(visit);
    } catch (thrown) {
      const error = TangleError.from(signal.aborted ? signal.reason : thrown);
      const ended = { visit: visit.id, ...step.outcome };
      if (OUT_OF_REACH.test(error.code) || context.signal.aborted) throw error;
      if (error.code === "CANCELLED" || this.stopping.signal.aborted) {
        this.parts.record({ type: "interrupted", ...ended });
        // Somebody stopped the turn from outside.
        if (!signal.aborted) throw error;
      } else if (error.advice.details?.podLost && state.workOn(visit.id).attempts < MAX_ATTEMPTS_ON_LOST_PODS) {
        this.parts.record({ type: "interrupted", ...ended, error: error.toWire() });
        return "again";
      } else {
        const collected = isCollected(visit, error) || undefined;
        this.parts.record({ type: "failed", ...ended, error: error.toWire(), collected });
      }
    } finally {
      clearTimeout(timer);
    }
  }

  private sandboxOf({ sandboxKey }: Visit): StepSandbox {
    return new StepSandbox(this.parts.context, this.parts.blank, sandboxKey);
  }

  /** Gives the count from before this answer. */
  private countAnswer(gate: string): number {
    const count = this.answerCounts.get(gate) ?? 0;
    this.answerCounts.set(gate, count + 1);
    return count;
  }

  private queuedFor({ id, node }: Visit): GateAnswer | undefined {
    const under = (name: string): GateAnswer | undefined =>
      this.parts.state.answers.find((queued) => queued.gate === name && !this.claimed.has(queued));
    return node.kind === "gate" ? (under(id) ?? under(node.id)) : undefined;
  }

  private defaultFor({ node }: Visit): GateAnswer | undefined {
    const given = this.parts.state.defaultAnswers?.filter(({ gate }) => gate === node.id);
    if (!given || node.kind !== "gate") return undefined;
    return given[this.countAnswer(node.id)] ?? given.at(-1) ?? { gate: node.id, choice: node.choices[0] as string };
  }

  private stepFor(visit: Visit, signal: AbortSignal): Step {
    const { budgets } = this;
    const { context, state, seats, run, record, blank } = this.parts;
    return {
      ...{ context, signal, state, visit, seats, budgets, run, record, outcome: {} },
      template: blank.template,
      sandbox: this.sandboxOf(visit),
      begin: (seat) => {
        signal.throwIfAborted();
        budgets.admit(visit);
        if (visit.node.kind !== "check") this.sandboxKeys.add(visit.sandboxKey);
        record({ type: "began", visit: visit.id, seat });
      },
      claimAnswer: () => {
        const queued = this.queuedFor(visit);
        if (queued) this.claimed.add(queued);
        return queued ?? this.defaultFor(visit);
      },
      nextEnd: async () => {
        this.awaitingShare.add(visit);
        const isWorthIt = this.cleanups.size > 0 || this.running.size > this.awaitingShare.size;
        if (this.cleanups.size === 0 && isWorthIt) await this.ended.promise.then(() => new Promise(setImmediate));
        this.awaitingShare.delete(visit);
        await Promise.all(this.cleanups);
        signal.throwIfAborted();
        return isWorthIt;
      },
    };
  }
}
