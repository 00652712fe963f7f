// What the engine keeps for a graph's run besides its journal. All of these routes are ours.

import * as v from "valibot";
import { HARNESS_IDS } from "../../base/names.ts";
import { Budget } from "../budget.ts";
import { Command, Env, Text, TimeoutMs } from "../sandbox.ts";
import type { Cost } from "../supervisor-api.ts";

/** POST /v1/graph-runs. A run takes over a new sandbox, or shares the source and checkpoints of the run that it rewinds. */
export const CreateRun = v.union([
  v.strictObject({ name: Text, sandboxId: Text }),
  v.strictObject({ name: Text, rewinds: Text }),
]);
export type CreateRun = v.InferOutput<typeof CreateRun>;

/** GET /v1/graph-runs lists these, each with only its last entry. GET /v1/graph-runs/{id} has every entry. */
export interface StoredRun<Entry = unknown> {
  id: string;
  name: string;
  createdAt: string;
  /** The checkpoint of the source as it was copied. */
  baseId: string;
  /** Somebody holds its journal's lease. */
  live: boolean;
  /** A lane is a sandbox that steps in sequence share. */
  lanes: string[];
  /** Work in its sandboxes that no checkpoint holds, and how to get it. Not in the list of runs. */
  notes?: string[];
  entries: Entry[];
}

/**
 * POST …/lanes/{lane} makes the lane if need be, and sets its files to a checkpoint and its agent's conversation to a saved
 * one. DELETE removes it, but keeps a sandbox with work that its checkpoints left out.
 */
export const PrepareLane = v.object({ changesId: Text, conversationId: v.optional(Text) });
export type PrepareLane = v.InferOutput<typeof PrepareLane>;

/** POST …/lanes/{lane}/command. */
export const LaneCommand = v.object({ id: Text, command: Command, stdin: v.string(), env: Env, timeoutMs: TimeoutMs });
export type LaneCommand = v.InferOutput<typeof LaneCommand>;

export interface CommandResult {
  ok: boolean;
  exitCode: number;
  stdout: string;
  stderr: string;
  /** Only the end of the output was kept. */
  truncated?: boolean;
}

export const lastWords = ({ stdout, stderr }: Pick<CommandResult, "stdout" | "stderr">): string | undefined =>
  (stderr.trim() || stdout.trim()).split("\n").slice(-15).join("\n").slice(-2000) || undefined;

/** POST …/lanes/{lane}/settle ends the lane's turns and says how far they got, or answers null if there is no such lane. */
export interface LaneState {
  sandboxId: string;
  turns: (Cost & { id: string; completed: boolean })[];
  /** The last one that ran to its end. */
  command?: { id: string; result: CommandResult };
}

/** POST …/lanes/{lane}/checkpoints. With `sessionId`, that conversation is saved too. `midway` says that the step goes on. */
export const TakeCheckpoint = v.object({ sessionId: v.optional(Text), midway: v.optional(v.boolean()) });
export type TakeCheckpoint = v.InferOutput<typeof TakeCheckpoint>;

export interface Checkpoint {
  changesId: string;
  conversationId?: string;
}

const Positive = v.optional(v.pipe(v.number(), v.gtValue(0)));
const Seat = v.object({ harness: v.picklist(HARNESS_IDS), model: v.optional(Text), effort: v.optional(Text) });

/**
 * POST /v1/graph-runs/{id}/host has the server take the run as far as it goes, through disconnects and restarts, until
 * POST …/stop. For a run that it has already, it only passes on the answers.
 */
export const HostRun = v.strictObject({
  seats: v.optional(v.strictObject({ seat: v.optional(Seat) })),
  budget: v.optional(v.strictObject({ ...Budget.entries, deadlineMs: Positive })),
  answers: v.optional(v.array(v.object({ gate: Text, choice: Text, note: v.optional(v.string()) }))),
});
export type HostRun = v.InferOutput<typeof HostRun>;

/** GET /v1/graph-runs/{id}/entries?after={count} follows the journal, and ends with `rest` once nobody runs it. */
export type FollowEvent<Entry = unknown> =
  { event: "entries"; data: { entries: Entry[] } } | { event: "rest"; data: object };
