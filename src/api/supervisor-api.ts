// What an orchestrator asks of the engine besides turns. All of these routes are ours.
import * as v from "valibot";
import { BudgetId } from "./budget.ts";
import type { Changes } from "./changes.ts";
import { CreateSandbox, Text } from "./sandbox.ts";
import type { Cost } from "./usage.ts";

/** POST /v1/journals/{id}/lease sends this, and holds the lease until the client hangs up. */
export interface LeaseEvent<Entry = unknown> {
  event: "lease";
  data: { lease: string; entries: Entry[] };
}

/** POST /v1/journals/{id}/entries adds all of them or none. */
export const AppendEntries = v.object({ lease: Text, entries: v.array(v.unknown()) });

/** POST /v1/models/select. `model` is `provider/model`. */
export const SelectModel = v.object({ model: v.optional(Text), provider: Text });

export type { SelectedModel } from "./supervisor.ts";

/** POST /v1/models/call: one unstreamed request, in the provider's own API. */
export const CallModel = v.object({ provider: Text, budgetId: BudgetId, request: v.record(v.string(), v.unknown()) });
export type CallModel = v.InferOutput<typeof CallModel>;

/** POST /v1/tool-requests/{id}. */
export const ToolAnswer = v.object({ text: v.string() });

export type { Cost };

export interface ModelAnswer extends Cost {
  body: unknown;
}

/** POST /v1/sandboxes/{id}/forks: a new sandbox on the same template. Repeating a name returns the first. */
export const ForkSandbox = v.object({ name: v.unwrap(CreateSandbox.entries.name) });

/** POST /v1/sandboxes/{id}/checkout: sets its files to those of changes from the same snapshot. */
export const Checkout = v.object({ changesId: Text });

/** POST /v1/changes/{id}/merge: adds what was done between `from` and `to`, both ids of changes. */
export const MergeChanges = v.object({ from: Text, to: Text, message: Text });
export type MergeChanges = v.InferOutput<typeof MergeChanges>;

export interface Merge {
  /** With conflicts, it holds markers in text files and the incoming side of anything else. */
  changes: Changes;
  conflicts: string[];
}
