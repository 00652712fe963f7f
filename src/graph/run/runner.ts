// Runs the visits that are due, each as soon as it is, until none is left or can go on.

import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { type Client, withSignal } from "../../client/client.ts";
import type { Journal } from "../../client/driving.ts";
import { laneClient } from "../../client/graph-runs.ts";
import type { Seats } from "../seats.ts";
import type { Attendant, Done, Step } from "../steps/step.ts";
import { Budgets } from "./budgets.ts";
import type { Entry, GateAnswer } from "./entries.ts";
import { Recorder } from "./recorder.ts";
import type { RunState } from "./state.ts";
import { isPending, type Scope, scopesAround, type Visit } from "./visit.ts";

const MAX_RUNNING = 32;
/** A step whose pod a cluster took away starts again by itself, up to this many attempts. */
const MAX_ATTEMPTS_ON_LOST_PODS = 4;
const MIN_TICK_MS = 250;
/** The failures that are an item's own. An outage or a lost login stops the run instead, which can then go on. */
const ITEM_FAULTS =
  /^(COMMAND_FAILED|OUTPUT_INVALID|AGENT_FAILED|AWAITING_QUESTION|TIMEOUT|(MEMORY|DISK)_LIMIT|VERIFY_\w+|MERGE_CONFLICT)$/;
/** The engine is gone, so what the attempt got done is for the next process to find out. */
const ENGINE_LOST = /^(STREAM_INTERRUPTED|UNAVAILABLE|NETWORK_ERROR)$/;

export interface Watcher extends Attendant {
  onEntry?(state: RunState, entry: Entry): void;
}

export interface RunnerParts {
  client: Client;
  state: RunState;
  journal: Pick<Journal<Entry>, "append">;
  /** Those that are there already. */
  lanes: string[];
  seats: Seats;
  watcher: Watcher;
  perform(step: Step): Promise<Done>;
}

function isCollected({ scope }: Visit, { code, advice }: TangleError): boolean {
  const isOwn = ITEM_FAULTS.test(code) || (code === "BUDGET_EXHAUSTED" && advice.details?.item !== undefined);
  return isOwn && scopesAround(scope).some(({ item }) => item?.mapping.edge.onItemFailure === "collect");
}

export class Runner {
  readonly recorder: Recorder;
  private readonly client: Client;
  private readonly budgets: Budgets;
  private readonly lanes: Set<string>;
  private readonly running = new Map<Visit, AbortController>();
  private readonly awaitingShare = new Set<Visit>();
  private readonly parked: Visit[] = [];
  private readonly claimed = new WeakSet<GateAnswer>();
  private readonly chores = new Set<Promise<unknown>>();
  private readonly stopping = new AbortController();
  private ended = Promise.withResolvers<void>();

  constructor(private readonly parts: RunnerParts) {
    const { client, state, journal, lanes, watcher } = parts;
    const onEntry = (entry: Entry): void => watcher.onEntry?.(state, entry);
    this.recorder = new Recorder(state, journal, onEntry, (fault) => this.stop(fault));
    this.client = withSignal(client, undefined);
    this.budgets = new Budgets(this.client, state);
    this.lanes = new Set(lanes);
  }

  /** Resolves when the run is at rest and all of it is stored. Throws only what broke outside any node. */
  async run(): Promise<void> {
    const { signal } = this.parts.client;
    const interrupt = (): void => this.stop(signal?.reason);
    signal?.addEventListener("abort", interrupt);
    if (signal?.aborted) interrupt();
    await this.budgets.open(this.parts.state.walk.top);
    const { deadlineMs } = this.parts.state.budget;
    const tick = (): unknown => this.running.size > 0 && this.recorder.add({ type: "ticked" });
    const ticking = deadlineMs ? setInterval(tick, Math.max(deadlineMs / 100, MIN_TICK_MS)) : undefined;
    for (this.advance(); this.running.size > 0; this.advance()) await this.ended.promise;
    clearInterval(ticking);
    signal?.removeEventListener("abort", interrupt);
    await Promise.all(this.chores);
    if (this.stopping.signal.aborted && !signal?.aborted) throw this.stopping.signal.reason;
    await this.recorder.flush();
  }

  /** Gives gates their answers while other nodes run. False once it is too late for that. */
  answer(answers: GateAnswer[]): boolean {
    if (this.running.size === 0) return false;
    this.recorder.add({ type: "answered", answers });
    this.parts.state.walk.due.push(...this.parked.splice(0));
    this.advance();
    return true;
  }

  private stop(reason: unknown): void {
    this.stopping.abort(reason);
    for (const running of this.running.values()) running.abort(reason);
  }

  private advance(): void {
    const { walk, failures } = this.parts.state;
    for (const over of walk.over.splice(0)) this.tidy(over);
    const hasFailed = failures.some((id) => !walk.visits.get(id)?.cancelled);
    const halted = this.stopping.signal.aborted || hasFailed || walk.top.ending;
    for (const [visit, running] of halted ? this.running : [])
      if (visit.node.kind === "gate") running.abort(new TangleError("CANCELLED", "The run has stopped"));
    let taken = 0;
    while (!halted && taken < walk.due.length && this.running.size < MAX_RUNNING) {
      const visit = walk.due[taken++] as Visit;
      if (isPending(visit)) this.launch(visit);
    }
    walk.due.splice(0, taken);
  }

  /** Only what is stored may be acted on, and a failure to tidy costs nothing but disk. */
  private tidy(over: Visit | Scope): void {
    if ("flow" in over) {
      if (over.item?.mapping.edge.itemBudget) this.later(() => this.budgets.close(over));
    } else if (this.running.has(over)) this.running.get(over)?.abort(new TangleError("CANCELLED", "Its flow ended"));
    else if (!over.passedOn && this.lanes.delete(over.lane))
      this.later(() => laneClient(this.client, this.parts.state.id, over.lane).remove());
  }

  private later(chore: () => Promise<unknown>): void {
    const done = this.recorder
      .flush()
      .then(chore)
      .catch(() => {});
    this.chores.add(done);
    done.then(() => this.chores.delete(done));
  }

  private launch(visit: Visit): void {
    const running = new AbortController();
    this.running.set(visit, running);
    this.attempt(visit, running)
      .catch((fault) => this.stop(fault))
      .then((verdict) => {
        this.running.delete(visit);
        if (verdict === "again") this.parts.state.walk.due.push(visit);
        if (visit.cancelled || visit.finished) this.tidy(visit);
        this.ended.resolve();
        this.ended = Promise.withResolvers();
      });
  }

  private async attempt(visit: Visit, running: AbortController): Promise<"again" | undefined> {
    const { signal } = running;
    const { state } = this.parts;
    const step = this.stepFor(visit, signal);
    const deadline = visit.node.kind === "gate" ? undefined : this.budgets.deadline(visit);
    const timer =
      deadline && setTimeout(() => running.abort(deadline.error), Math.min(deadline.leftMs, LIMITS.timeoutMs));
    try {
      if (deadline && deadline.leftMs <= 0) throw deadline.error;
      const done = await this.parts.perform(step);
      if (done) this.recorder.add({ type: "finished", visit: visit.id, ...step.outcome, ...done });
      else this.parked.push(visit);
    } catch (thrown) {
      const error = TangleError.from(signal.aborted ? signal.reason : thrown);
      const ended = { visit: visit.id, ...step.outcome };
      if (ENGINE_LOST.test(error.code)) throw error;
      if (error.code === "CANCELLED" || this.stopping.signal.aborted) {
        this.recorder.add({ type: "interrupted", ...ended });
        // Somebody stopped the turn or the engine from outside.
        if (!signal.aborted) throw error;
      } else if (error.advice.details?.podLost && state.effortOf(visit.id).attempts < MAX_ATTEMPTS_ON_LOST_PODS) {
        this.recorder.add({ type: "interrupted", ...ended, error: error.toWire() });
        return "again";
      } else
        this.recorder.add({
          type: "failed",
          ...ended,
          error: error.toWire(),
          collected: isCollected(visit, error) || undefined,
        });
    } finally {
      clearTimeout(timer);
    }
  }

  private stepFor(visit: Visit, signal: AbortSignal): Step {
    const { client, budgets, recorder } = this;
    const { state, seats, watcher } = this.parts;
    return {
      ...{ client, signal, state, visit, seats, budgets, attendant: watcher, outcome: {} },
      stoppable: withSignal(client, signal),
      lane: laneClient(client, state.id, visit.lane),
      record: (event) => recorder.add(event),
      begin: (seat) => {
        signal.throwIfAborted();
        budgets.admit(visit);
        if (visit.node.kind !== "check") this.lanes.add(visit.lane);
        recorder.add({ type: "began", visit: visit.id, seat });
        return recorder.flush();
      },
      claimAnswer: () => {
        const under = (name: string): GateAnswer | undefined =>
          state.answers.find((queued) => queued.gate === name && !this.claimed.has(queued));
        const answer = under(visit.id) ?? under(visit.node.id);
        if (answer) this.claimed.add(answer);
        return answer;
      },
      nextEnd: async () => {
        this.awaitingShare.add(visit);
        const isWorthIt = this.chores.size > 0 || this.running.size > this.awaitingShare.size;
        if (this.chores.size === 0 && isWorthIt) await this.ended.promise.then(() => new Promise(setImmediate));
        this.awaitingShare.delete(visit);
        await Promise.all(this.chores);
        signal.throwIfAborted();
        return isWorthIt;
      },
    };
  }
}
