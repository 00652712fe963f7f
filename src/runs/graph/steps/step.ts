// What every kind of node is given to carry out a visit.

import type * as v from "valibot";
import { TangleError } from "../../../base/errors.ts";
import { validate } from "../../../base/validate.ts";
import type { Context } from "../../../engine/engine.ts";
import type { SandboxTemplate } from "../../../engine/store/templates.ts";
import type { Event, Finished, GraphEvent, Outcome } from "../../../graph/run/entries.ts";
import type { GateAnswer, GraphInput, GraphSpec } from "../../../graph/run/request.ts";
import type { RunState } from "../../../graph/run/state.ts";
import { runStatusOf } from "../../../graph/run/status.ts";
import { shortHash, type Visit } from "../../../graph/run/visit.ts";
import type { SeatPool } from "../../../graph/seats/seats.ts";
import type { ActiveRun } from "../../kind.ts";
import type { Budgets } from "../budgets.ts";
import type { StepSandbox } from "../step-sandbox.ts";

export interface GraphShapes {
  spec: GraphSpec;
  input: GraphInput | undefined;
  /** The checkpoint of the source as it was copied. Runs that were rewound from one another have the same. */
  state: { baseId: string };
  event: GraphEvent;
}

/** A graph may come from any client, so what it asks of the engine is checked as a request would be. */
export const validRequest = <Schema extends v.GenericSchema>(schema: Schema, request: unknown): v.InferOutput<Schema> =>
  validate(schema, request, "VALIDATION_ERROR", "The graph is not valid");

export interface Step<Node = Visit["node"]> {
  /** Not cut short by `signal`, so that how a step ended can still be recorded. */
  context: Context;
  signal: AbortSignal;
  state: RunState;
  visit: Visit & { node: Node };
  template: SandboxTemplate;
  sandbox: StepSandbox;
  seats: SeatPool;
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
  `${state.id}.${shortHash(visit.id)}.${state.workOn(visit.id).attempts}`;

/** Every seat of the node is at its usage limit. */
export const recordWait = ({ record, visit }: Step, until: Date): void =>
  record({ type: "limited", visit: visit.id, until: until.toISOString() });

/** An earlier engine began an attempt and was killed before it recorded the end. */
export const wasCutShort = ({ state, visit }: Step): boolean => state.workOn(visit.id).openSince !== undefined;

/**
 * Reserves the budget that the visit spends from. If too little is free, it waits for other items to give theirs back.
 * Undefined means that those wait at gates, so this visit has to wait too.
 */
export async function openBudgetFor({ budgets, visit, state, nextEnd }: Step): Promise<string | undefined> {
  for (;;) {
    try {
      return budgets.open(visit.scope);
    } catch (thrown) {
      if (TangleError.from(thrown).code !== "BUDGET_EXHAUSTED") throw thrown;
      if (await nextEnd()) continue;
      if (runStatusOf(state, false).waiting.some(({ scope }) => budgets.itemOf(scope))) return undefined;
      throw thrown;
    }
  }
}

/** Throws the failure on, once the files are kept: unfinished work may still be worth a look. */
export async function keepUnfinished({ sandbox, outcome }: Step, failure: unknown): Promise<never> {
  outcome.changesId = (await sandbox.checkpoint().catch(() => undefined))?.changesId;
  throw failure;
}
