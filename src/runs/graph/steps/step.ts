// What every kind of node is given to carry out a visit.

import { TangleError } from "../../../base/errors.ts";
import type { Context } from "../../../engine/engine.ts";
import type { SandboxTemplate } from "../../../engine/store/templates.ts";
import type { Event, Finished, GateAnswer, Outcome } from "../../../graph/run/entries.ts";
import type { RunState } from "../../../graph/run/state.ts";
import { verdictOf } from "../../../graph/run/status.ts";
import { shortHash, type Visit } from "../../../graph/run/visit.ts";
import type { Seats } from "../../../graph/seats/seats.ts";
import type { ActiveRun } from "../../kind.ts";
import type { Budgets } from "../budgets.ts";
import type { GraphShapes } from "../spec.ts";
import type { StepSandbox } from "../step-sandbox.ts";

export interface Step<Node = Visit["node"]> {
  /** Not cut short by `signal`, so that how a step ended can still be recorded. */
  context: Context;
  signal: AbortSignal;
  state: RunState;
  visit: Visit & { node: Node };
  template: SandboxTemplate;
  sandbox: StepSandbox;
  seats: Seats;
  budgets: Budgets;
  run: Pick<ActiveRun<GraphShapes>, "log" | "history">;
  /** What the attempt has to show so far. It is logged however the attempt ends. */
  outcome: Omit<Outcome, "visit">;
  record(event: Event): void;
  /** Counts a new attempt. Nothing with an effect may start before. */
  begin(seat?: string): void;
  /** The next queued answer that no other visit has claimed, or else the default. */
  claimAnswer(): GateAnswer | undefined;
  /** Waits until another visit ends, and says whether there was one to wait for. */
  nextEnd(): Promise<boolean>;
}

/** Undefined leaves the visit for later, as at a gate that has no answer yet. */
export type Done = Pick<Finished, "result" | "changesId" | "conversation" | "conflicts" | "queued"> | undefined;

/** Names the current attempt to the engine, which is how a resumed run finds what it got done. */
export const attemptId = ({ state, visit }: Step): string =>
  `${state.id}.${shortHash(visit.id)}.${state.effortOf(visit.id).attempts}`;

/** Every seat of the node is at its usage limit. */
export const recordWait = ({ record, visit }: Step, until: Date): void =>
  record({ type: "limited", visit: visit.id, until: until.toISOString() });

/** An earlier engine began an attempt and was killed before it recorded the end. */
export const wasCutShort = ({ state, visit }: Step): boolean => state.effortOf(visit.id).openSince !== undefined;

/** An item whose share is not free waits for others to give theirs back, and gets none while those wait at gates. */
export async function openBudgetFor({ budgets, visit, state, nextEnd }: Step): Promise<string | undefined> {
  for (;;) {
    try {
      return budgets.open(visit.scope);
    } catch (thrown) {
      if (TangleError.from(thrown).code !== "BUDGET_EXHAUSTED") throw thrown;
      if (await nextEnd()) continue;
      if (verdictOf(state, false).waiting.some(({ scope }) => budgets.itemOf(scope))) return undefined;
      throw thrown;
    }
  }
}

/** Throws the failure on, once the files are kept: unfinished work may still be worth a look. */
export async function keepUnfinished({ sandbox, outcome }: Step, failure: unknown): Promise<never> {
  outcome.changesId = (await sandbox.checkpoint().catch(() => undefined))?.changesId;
  throw failure;
}
