// What every kind of node is given to carry out a visit.

import type { PromptUpdate } from "../../api/prompt-fold.ts";
import { TangleError } from "../../base/errors.ts";
import type { Client } from "../../client/client.ts";
import type { LaneClient } from "../../client/graph-runs.ts";
import type { GateNode } from "../../formats/graph/graph.ts";
import type { Budgets } from "../run/budgets.ts";
import type { Event, Finished, GateAnswer, Outcome } from "../run/entries.ts";
import type { RunState } from "../run/state.ts";
import { verdictOf } from "../run/verdict.ts";
import { shortHash, type Visit } from "../run/visit.ts";
import type { Seats } from "../seats.ts";

export interface GateQuestion {
  gate: GateNode;
  visit: Visit;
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
  claimAnswer(): GateAnswer | undefined;
  /** Waits until another visit ends, and says whether there was one to wait for. */
  nextEnd(): Promise<boolean>;
}

/** Undefined leaves the visit for a later process, as at a gate that nobody answers. */
export type Done = Pick<Finished, "result" | "changesId" | "conversation" | "conflicts" | "queued"> | undefined;

/** Names the current attempt to the engine, which is how a later process finds what it got done. */
export const attemptId = ({ state, visit }: Step): string =>
  `${state.id}.${shortHash(visit.id)}.${state.effortOf(visit.id).attempts}`;

/** An earlier process began an attempt and was killed before it recorded the end. */
export const wasCutShort = ({ state, visit }: Step): boolean => state.effortOf(visit.id).openSince !== undefined;

/** An item whose share is not free waits for others to give theirs back, and gets none while those wait at gates. */
export async function openBudgetFor({ budgets, visit, state, nextEnd }: Step): Promise<string | undefined> {
  for (;;) {
    try {
      return await budgets.open(visit.scope);
    } catch (thrown) {
      if (TangleError.from(thrown).code !== "BUDGET_EXHAUSTED") throw thrown;
      if (await nextEnd()) continue;
      if (verdictOf(state, false).waiting.some(({ scope }) => budgets.itemOf(scope))) return undefined;
      throw thrown;
    }
  }
}

/** Throws the failure on, once the files are kept: unfinished work may still be worth a look. */
export async function keepUnfinished({ lane, outcome }: Step, failure: unknown): Promise<never> {
  outcome.changesId = (await lane.checkpoint().catch(() => undefined))?.changesId;
  throw failure;
}
