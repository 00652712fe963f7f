// What every kind of node is given to carry out a visit.

import type { Client } from "../../client/client.ts";
import type { LaneClient } from "../../client/graph-runs.ts";
import type { PromptUpdate } from "../../client/prompt-fold.ts";
import { TangleError } from "../../contract/errors.ts";
import type { GateNode } from "../../contract/graph/graph.ts";
import type { Budgets } from "../run/budgets.ts";
import type { Event, Finished, GateAnswer, Outcome } from "../run/entries.ts";
import type { RunState } from "../run/state.ts";
import { shortHash, type Visit } from "../run/visit.ts";
import type { Seats } from "../seats.ts";

export interface GateQuestion {
  gate: GateNode;
  task: unknown;
  /** The run's files as they stand. */
  changesId: string;
  conflicts: string[];
}

/** Whoever sits by while a run goes on. */
export interface Attendant {
  /** Absent when there is nobody to ask, so that a gate parks the run. */
  ask?(question: GateQuestion, signal: AbortSignal): Promise<Omit<GateAnswer, "gate">>;
  onUpdate?(visit: Visit, update: PromptUpdate): void;
  onNote?(visit: Visit, line: string): void;
}

export interface Step<Node = Visit["node"]> {
  /** Not cut short by `signal`, so that how a step ended can still be recorded. */
  client: Client;
  signal: AbortSignal;
  /** The same, cut short by `signal`. */
  stoppable: Client;
  state: RunState;
  visit: Visit & { node: Node };
  lane: LaneClient;
  seats: Seats;
  budgets: Budgets;
  attendant: Attendant;
  /** What the attempt has to show so far. It is journalled however the attempt ends. */
  outcome: Omit<Outcome, "visit">;
  record(event: Event): void;
  /** Counts a new attempt, and resolves once that is stored. */
  begin(seat?: string): Promise<void>;
  /** The next queued answer that no other visit has claimed. */
  claimAnswer(gate: string): GateAnswer | undefined;
  /** Waits until another visit ends, and says whether there was one to wait for. */
  nextEnd(): Promise<boolean>;
}

/** Undefined leaves a gate waiting. */
export type Done = Pick<Finished, "result" | "changesId" | "conversation" | "queued"> | undefined;

/** Names the current attempt to the engine, which is how a later process finds what it got done. */
export const attemptId = ({ state, visit }: Step): string =>
  `${state.id}.${shortHash(visit.id)}.${state.effortOf(visit.id).attempts}`;

/** An earlier process began an attempt and was killed before it recorded the end. */
export const wasCutShort = ({ state, visit }: Step): boolean => state.effortOf(visit.id).openSince !== undefined;

/** An item whose share is not free waits for other items to give theirs back. */
export async function openBudgetFor(step: Step): Promise<string> {
  for (;;) {
    try {
      return await step.budgets.open(step.visit.scope);
    } catch (thrown) {
      if (TangleError.from(thrown).code !== "BUDGET_EXHAUSTED" || !(await step.nextEnd())) throw thrown;
    }
  }
}
