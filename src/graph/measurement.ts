// What `graph improve` asks the engine to measure, and what that run logs.
import * as v from "valibot";
import type { BatchResult, Unsealing } from "../api/batch/result.ts";
import { Budget, type BudgetState } from "../api/budget.ts";
import type { CreateSandboxInput } from "../api/sandbox.ts";
import { wholeNumber } from "../api/schemas.ts";
import { Text } from "../base/validate.ts";
import type { SeatSpec } from "../formats/graph/seat.ts";
import type { GateAnswer, Plan } from "./run/request.ts";

export const digestOf = (value: unknown): string => Bun.SHA256.hash(JSON.stringify(value), "hex").slice(0, 12);

/** Where cases are set up, replayed and graded. */
export type Machine = Pick<CreateSandboxInput, "runtime" | "environment" | "resources">;

export interface Case {
  id: string;
  folder: string;
  issue: string;
  /** The command that an arm is told of. */
  test: string;
  /** The command that decides, once the hidden tests are in place. */
  grade: string;
  timeoutMs?: number;
  hiddenFolder: string;
  hiddenPaths: string[];
  origin: Pick<CreateSandboxInput, "source" | "git" | "setup">;
  /** Changes with anything that could change a result. */
  digest: string;
}

/** The case's base, with no network but the model. */
export const sandboxFor = ({ origin }: Case, machine: Machine): CreateSandboxInput => ({
  ...origin,
  ...machine,
  network: { mode: "none" },
});

const unchecked = <Value>(): v.GenericSchema<Value> => v.any();

/** Only this machine's own `graph improve` sends it. Each replay's run checks its plan, seat and answers. */
export const MeasurementSpec = v.object({
  /** The run's id. It is made from all that changes what an arm would do, so the same command finds the run again. */
  id: v.pipe(v.string(), v.regex(/^imp_[\da-f]{12}$/)),
  /** An arm has a plan for each case, in their order. */
  arms: v.array(v.object({ id: Text, plans: v.array(unchecked<Plan>()) })),
  cases: v.array(v.intersect([v.object({ id: Text, digest: Text }), unchecked<Case>()])),
  reps: wholeNumber(1),
  seats: v.array(unchecked<SeatSpec>()),
  answers: v.array(unchecked<GateAnswer>()),
  machine: unchecked<Machine>(),
  concurrency: wholeNumber(1),
  cap: v.optional(Budget),
  /** Forget what was done, unless that is itself a fresh start that has not completed. */
  fresh: v.boolean(),
  about: v.object({ dataset: Text, split: Text, unsealed: v.array(unchecked<Unsealing>()) }),
});
export type MeasurementSpec = v.InferOutput<typeof MeasurementSpec>;

export type Spend = Pick<BudgetState["spent"], "tokens" | "usd">;

export interface ReplayResult {
  key: string;
  result: Omit<BatchResult, "index">;
  spend: Spend;
}

/** Users keep it across releases: add only optional fields and new events. */
export type MeasurementEvent =
  /** Results from before it no longer count. */
  | { event: "began"; data: { fresh: boolean } }
  /** How many replays this attempt has to play. */
  | { event: "due"; data: { count: number } }
  | { event: "played"; data: ReplayResult }
  | { event: "completed"; data: object };
