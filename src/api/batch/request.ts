// What a batch is asked to do, and its routes. A batch is a run, so /v1/runs takes its id too.

import * as v from "valibot";
import { LIMITS } from "../../base/names.ts";
import { Text } from "../../base/validate.ts";
import { Topic } from "../about.ts";
import { Budget } from "../budget.ts";
import { Harness } from "../harness.ts";
import { TURN_EVENTS } from "../prompt.ts";
import type { Routes } from "../route.ts";
import { Backend, Command, CreateSandbox, TimeoutMs } from "../sandbox.ts";
import { matching, QuerySwitch, wholeNumber } from "../schemas.ts";
import { HiddenTests, TurnCheck } from "../verification.ts";
import { HarborTask } from "./harbor.ts";
import { BATCH_ID, BATCH_KEY, CONTROLS, MAX_EXECUTIONS } from "./names.ts";
import { BATCH_EVENTS, Batch } from "./result.ts";

const Id = matching(BATCH_ID);
const BatchKey = matching(BATCH_KEY);

export const BatchTask = v.strictObject({
  id: Id,
  message: v.pipe(
    v.string(),
    v.regex(/\S/, "must not be empty"),
    v.maxBytes(LIMITS.promptBytes, "must be at most 1 MiB"),
  ),
  /** Given to the agent after the message. */
  context: v.optional(v.unknown()),
  timeoutMs: v.optional(TimeoutMs),
  /** Ours: this task's own check. */
  verify: v.optional(Command),
  topic: v.optional(Topic),
  /** The commit that it starts at, of the source's repository or of the one in the folder `from`. */
  ref: v.optional(Text),
  from: v.optional(Text),
  ...HiddenTests.entries,
  /** A git patch, for the `oracle` backend. */
  solution: v.optional(v.string()),
  /** It has its own image, solution and tests. */
  harbor: v.optional(HarborTask),
});
export type BatchTask = v.InferOutput<typeof BatchTask>;

const BatchBackend = v.strictObject({
  ...Backend.entries,
  id: Id,
  type: v.union([v.picklist(CONTROLS), Harness]),
  server: v.optional(v.unknown()),
});
export type BatchBackend = v.InferOutput<typeof BatchBackend>;

/** The solution to a task with hidden tests may well be on the internet. Set-up still reaches its registries. */
export const offlineUnlessNamed = <Terms extends { network?: unknown; egressPolicy?: unknown }>(terms: Terms): Terms =>
  terms.network || terms.egressPolicy ? terms : { ...terms, network: { mode: "none", allowHosts: [] } };

/** The first id that is there twice, with both of its positions. */
export function repeatedId(items: { id: string }[]): { id: string; first: number; second: number } | undefined {
  const seen = new Map<string, number>();
  for (const [second, { id }] of items.entries()) {
    const first = seen.get(id);
    if (first !== undefined) return { id, first, second };
    seen.set(id, second);
  }
  return undefined;
}

const withUniqueIds = <Item extends v.GenericSchema<unknown, { id: string }>>(item: Item) =>
  v.pipe(
    v.array(item),
    v.minLength(1, "must not be empty"),
    v.rawCheck(({ dataset, addIssue }) => {
      const twice = dataset.typed && repeatedId(dataset.value);
      if (twice) addIssue({ message: `items ${twice.first} and ${twice.second} both have the id "${twice.id}"` });
    }),
  );

const { git, source, include, setup, services, env, runtime, environment, network, egressPolicy, resources } =
  CreateSandbox.entries;

/**
 * POST /v1/sandboxes/batch/run. Fields from `source` on are ours. With an `Idempotency-Key` the run outlives its
 * client, and the same body joins it, replays it, or runs what has no verdict yet. `?replayOnly=1` never starts a batch.
 */
export const BatchRequest = v.pipe(
  v.strictObject({
    tasks: withUniqueIds(BatchTask),
    backends: withUniqueIds(BatchBackend),
    timeoutMs: v.optional(TimeoutMs),
    executionClass: v.optional(
      v.literal("simulation", "must be simulation, the default: there are no other classes here"),
    ),
    persistent: v.optional(v.boolean()),
    reuseKey: v.optional(BatchKey),
    lifecycle: v.optional(
      v.strictObject({ idleTimeoutMs: v.optional(TimeoutMs), coldTimeoutMs: v.optional(TimeoutMs) }),
    ),
    git,
    ...{ source, include, setup, services, env, runtime, environment, network, egressPolicy, resources },
    /** Without a `command`, the terms for tasks that have their own. */
    verify: v.optional(TurnCheck),
    /** For the whole batch, reruns included. */
    budget: v.optional(Budget),
    reps: v.optional(wholeNumber(1, MAX_EXECUTIONS)),
    concurrency: v.optional(wholeNumber(1, 1000)),
    /** Values for the profiles' secret-refs. Held in memory only. */
    secrets: v.optional(v.record(v.string(), v.string())),
  }),
  v.check(
    ({ persistent, reuseKey }) => Boolean(persistent) === Boolean(reuseKey),
    "persistent and reuseKey go together",
  ),
  v.check(({ persistent, lifecycle }) => Boolean(persistent) || !lifecycle, "lifecycle needs persistent"),
  v.check(
    ({ tasks, backends, reps = 1 }) => tasks.length * backends.length * reps <= MAX_EXECUTIONS,
    "a batch may have at most 100,000 executions",
  ),
);
export type BatchRequestInput = v.InferInput<typeof BatchRequest>;
export type BatchRequest = v.InferOutput<typeof BatchRequest>;

/** The spec of a run of the kind `batch`. With `replayOnly` it is only rejoined, and its errors are not run again. */
export const BatchSpec = v.strictObject({ request: BatchRequest, replayOnly: v.optional(v.boolean()) });
export type BatchSpec = v.InferOutput<typeof BatchSpec>;

export const BATCH_ROUTES = {
  "POST /v1/sandboxes/batch/run": {
    summary: "Start, join or replay a batch",
    query: { replayOnly: QuerySwitch },
    headers: { "idempotency-key": v.optional(BatchKey) },
    body: BatchRequest,
    events: BATCH_EVENTS,
  },
  "GET /v1/batches": { summary: "List batches", reply: v.object({ batches: v.array(Batch) }) },
  "GET /v1/batches/{id}": { summary: "Replay a batch's results, without waiting for more", events: BATCH_EVENTS },
  "GET /v1/batches/{id}/results/{index}/transcript": { summary: "Replay one execution", events: TURN_EVENTS },
  "POST /v1/batches/{id}/cancel": { summary: "Cancel a running batch", reply: v.object({ cancelled: v.boolean() }) },
  "DELETE /v1/batches/{id}": { summary: "Delete a batch and its results", reply: v.object({ batchId: v.string() }) },
} satisfies Routes;
