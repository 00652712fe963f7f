// Naming one result of a batch, and judging them all.

import { MAX_EXECUTIONS } from "../../../api/batch/names.ts";
import type { BatchDocument, BatchResult } from "../../../api/batch/result.ts";
import type { Changes } from "../../../api/changes.ts";
import { TangleError } from "../../../base/errors.ts";
import { EXIT } from "../../../cli/errors.ts";
import { type Arguments, flag, usageError } from "../../../cli/flags.ts";
import { getBatch } from "../../../client/batches.ts";
import { call } from "../../../client/call.ts";
import type { Client } from "../../../client/client.ts";

export const RESULT_ARGS = {
  batch: { description: "A batch's id, idempotency key or name" },
  task: { description: "A task's id" },
  backend: { description: "A backend's id" },
} as const satisfies Arguments;

export const REP = flag.integer(
  "n",
  [1, MAX_EXECUTIONS],
  "Which repeat; unset, the first that passed, or else the first",
);

export const exitCodeOf = ({ totalSuccess, totalExecutions }: BatchDocument): number =>
  totalSuccess === totalExecutions ? 0 : EXIT.failure;

export function pickResult(
  { batchId, results }: BatchDocument,
  task: string,
  backend?: string,
  rep?: number,
): BatchResult {
  const advice = { fix: `tangle batch show ${batchId}` };
  if (!backend) throw usageError("Name the backend after the task", advice);
  const own = results.filter(({ taskId, backendId }) => taskId === task && backendId === backend);
  const result = rep ? own.find((one) => one.rep === rep) : (own.find(({ success }) => success) ?? own[0]);
  if (result) return result;
  const wanted = `${task} on ${backend}${rep ? ` #${rep}` : ""}`;
  throw new TangleError("NOT_FOUND", `Batch ${batchId} has no result for ${wanted}`, advice);
}

export async function changesOfResult(
  client: Client,
  { batch, task, backend }: Record<keyof typeof RESULT_ARGS, string>,
  rep?: number,
): Promise<{ result: BatchResult; changes: Changes }> {
  const result = pickResult(await getBatch(client, batch), task, backend, rep);
  if (result.changes)
    return { result, changes: await call(client, "GET /v1/changes/{id}", { params: { id: result.changes.id } }) };
  throw new TangleError("NOT_FOUND", `${task} on ${backend} has no diff`, { cause: result.error });
}
