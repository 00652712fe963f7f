// Starts, joins and cancels turns. A turn is one prompt to one agent; its stored record is called an execution.
import { join } from "node:path";
import { titleOf } from "../../api/about.ts";
import type { TurnEvent, TurnRequest } from "../../api/prompt.ts";
import { usageOf } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context, Turns } from "../engine.ts";
import { EventLog } from "../event-log.ts";
import type { ExecutionRecord, SandboxRecord, SessionRecord, Store } from "../store/store.ts";
import { refuseIfInTerminal } from "../terminals/index.ts";
import { executeTurn } from "./execute.ts";
import { planTurn, type TurnPlan } from "./plan.ts";

interface LiveTurn {
  session: SessionRecord;
  log: EventLog<TurnEvent>;
  cancel: AbortController;
  followers: number;
  ended: Promise<unknown>;
}

const cancelled = (cause: string): TangleError =>
  new TangleError("CANCELLED", "The turn was cancelled", {
    cause,
    nextStep: "Its work so far is kept. Continue with --session.",
  });

export const turnLogPath = (pool: Context["pool"], sandboxId: string, executionId: string): string =>
  join(pool.folderOf(sandboxId), "executions", `${executionId}.jsonl`);

/** Marks the turns that a killed engine left running. Their cost becomes unknown if a model call was open. */
export function markInterrupted({ executions }: Store): void {
  for (const { id, openCalls, costUsd } of executions.where("status", "running")) {
    executions.update(id, { status: "interrupted", openCalls: 0, costUsd: openCalls ? null : costUsd });
  }
}

export class TurnRunner implements Turns {
  private readonly live = new Map<string, LiveTurn>();
  /** Turns whose ending could not be written, as on a full disk. */
  private readonly unsaved = new Set<ExecutionRecord>();

  saveEndings({ executions }: Store): void {
    for (const execution of this.unsaved) {
      executions.update(execution.id, { ...execution, status: "interrupted" });
      this.unsaved.delete(execution);
    }
  }

  async run(
    context: Context,
    sandbox: SandboxRecord,
    request: TurnRequest,
    id: string,
  ): Promise<AsyncIterable<TurnEvent>> {
    const { store, pool } = context;
    this.saveEndings(store);
    const path = turnLogPath(pool, sandbox.id, id);
    const needsStart = (): boolean => (store.executions.get(id)?.status ?? "interrupted") === "interrupted";
    const earlier = store.executions.get(id);
    if (earlier && earlier.sandboxId !== sandbox.id) {
      throw new TangleError("CONFLICT", `Execution ${id} belongs to another sandbox`);
    }
    if (needsStart()) {
      const plan = await planTurn(context, sandbox, { ...request, sessionId: earlier?.sessionId ?? request.sessionId });
      await context.work.holdIfDraining(context.signal);
      // Asked again, since another request may have started it during the planning.
      if (needsStart()) this.start(context, plan, id, new EventLog<TurnEvent>(path));
    }
    const live = this.live.get(id);
    if (!live) return new EventLog<TurnEvent>(path).follow();
    live.followers++;
    const leave = (): void => {
      const { cause = "its client went away" } = TangleError.from(context.signal.reason).advice;
      if (--live.followers === 0) live.cancel.abort(cancelled(cause));
    };
    if (context.signal.aborted) leave();
    else context.signal.addEventListener("abort", leave);
    live.ended.then(() => context.signal.removeEventListener("abort", leave));
    return live.log.follow();
  }

  async cancel(sandboxId: string, cause: string, executionId?: string): Promise<number> {
    const turns = [...this.live].filter(
      ([id, { session }]) => session.sandboxId === sandboxId && id === (executionId ?? id),
    );
    for (const [, turn] of turns) turn.cancel.abort(cancelled(cause));
    await Promise.all(turns.map(([, turn]) => turn.ended));
    return turns.length;
  }

  refuseIfBusy({ sandboxId, sessionId, id }: SessionRecord): void {
    refuseIfInTerminal(sandboxId, sessionId);
    if ([...this.live.values()].some((turn) => turn.session.id === id)) {
      throw new TangleError("IN_PROGRESS", `Session ${sessionId} is in the middle of another turn`, {
        nextStep: "Wait for it to end, or leave out --session to work beside it.",
      });
    }
  }

  private start(context: Context, plan: TurnPlan, id: string, log: EventLog<TurnEvent>): void {
    const { store, work } = context;
    const { sandboxId, sessionId } = plan.session;
    this.refuseIfBusy(plan.session);
    log.open();
    store.sessions.put(plan.session);
    const fresh = { id, runId: context.run?.id, sandboxId, sessionId, response: "", usage: usageOf(), costUsd: 0 };
    const topic = { ...plan.request.topic, title: titleOf(plan.request.topic?.title ?? plan.prompt) };
    const execution = store.executions.put({ ...fresh, topic, ...store.executions.get(id), status: "running" });
    const cancel = new AbortController();
    const signal = AbortSignal.any([cancel.signal, work.signal]);
    const finished = executeTurn({ ...context, signal }, plan, execution, (event) => log.append(event));
    const end = (failure?: unknown): void => {
      if (failure) this.unsaved.add(execution);
      this.live.delete(id);
      log.close(failure);
    };
    const ended = finished.then(end, end);
    this.live.set(id, { session: plan.session, log, cancel, followers: 0, ended: work.trackCostly(ended) });
  }
}
