// The files that `batch run` and `batch show` write: reports, SWE-bench predictions and ATIF trajectories.

import { isUtf8 } from "node:buffer";
import { accessSync, constants, existsSync, realpathSync, statSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { BATCH_ID, isVerdict } from "../../../api/batch/names.ts";
import type { BatchDocument, BatchResult } from "../../../api/batch/result.ts";
import { executionLabel } from "../../../api/batch/wording.ts";
import { messageOf, TangleError } from "../../../base/errors.ts";
import { plural } from "../../../base/format.ts";
import { tryRead } from "../../../base/try-read.ts";
import { type FlagValues, flag, usageError } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import { callForEvents } from "../../../client/call.ts";
import { readPatch } from "../../../client/changes.ts";
import type { Client } from "../../../client/client.ts";
import { requireOurEngine } from "../../../client/hosted/fit.ts";
import { resolveUserPath } from "../../../formats/user-file.ts";
import { checkReportPaths, REPORT, writeReports, writeWhole } from "../../shared/batch-report.ts";

const JSON_LINES = /\.jsonl$/;

export const OUTPUT_FLAGS = {
  report: REPORT,
  predictions: flag.string("file", "Write the diffs as SWE-bench predictions, a file for each backend and repeat", {
    format: { pattern: JSON_LINES, expected: "a file that ends in .jsonl" },
  }),
  trajectories: flag.string("dir", "Write each transcript into this folder as an ATIF trajectory"),
};

type Outputs = FlagValues<typeof OUTPUT_FLAGS>;

function checkFolder(folder: string): void {
  let nearest = folder;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is not a folder`);
    accessSync(nearest, constants.W_OK);
  } catch (thrown) {
    throw usageError(`--trajectories cannot write in ${folder}`, { cause: messageOf(thrown) });
  }
}

export async function checkOutputs(
  client: Client,
  { report, predictions, trajectories }: Outputs,
  inputs: (string | undefined)[] = [],
): Promise<void> {
  const fileAt = (path = ""): string | undefined =>
    path ? tryRead(() => realpathSync(resolveUserPath(path))) : undefined;
  const read = inputs.flatMap((path) => fileAt(path) ?? []);
  const lost = [...report, predictions].find((path) => read.includes(fileAt(path) ?? ""));
  if (lost)
    throw usageError(`${lost} holds this batch's tasks, and would be overwritten`, { nextStep: "Name another file." });
  checkReportPaths(report);
  if (predictions) checkReportPaths([predictions], "--predictions");
  if (trajectories) checkFolder(resolveUserPath(trajectories));
  if (predictions || trajectories) await requireOurEngine(client, predictions ? "--predictions" : "--trajectories");
}

/** A server's ids become parts of paths. */
function asFileName(id: string): string {
  if (BATCH_ID.pattern.test(id)) return id;
  throw new Error(`${JSON.stringify(id)} is not an id`);
}

const repSuffix = ({ reps }: BatchDocument, rep: number): string => (reps > 1 ? `.rep${Number(rep)}` : "");

async function* predictionLines(
  client: Client,
  document: BatchDocument,
  results: BatchResult[],
  name: string,
): AsyncGenerator<string> {
  for (const result of results) {
    const { taskId, changes } = result;
    const patch = Buffer.concat(changes?.files ? await Array.fromAsync(readPatch(client, changes)) : []);
    if (isUtf8(patch))
      yield `${JSON.stringify({ instance_id: taskId, model_name_or_path: name, model_patch: patch.toString() })}\n`;
    else
      status.warn(`${executionLabel(result, document)} has no prediction: JSON cannot hold a diff that is not UTF-8`);
  }
}

/** SWE-bench keeps one prediction for each instance in a file, and reuses the grades of a model name that it has seen. */
async function writePredictions(client: Client, document: BatchDocument, given: string): Promise<void> {
  const { backends, reps, results, totalExecutions } = document;
  // SWE-bench would count the others against the agent.
  const judged = results.filter((result) => isVerdict(result.status));
  const byFile = Map.groupBy(judged, ({ backendId, rep }) => `${backendId}/${rep}`);
  for (const { id, type, model } of backends) {
    for (let rep = 1; rep <= reps; rep++) {
      const suffix = repSuffix(document, rep);
      const path = given.replace(JSON_LINES, `${backends.length > 1 ? `.${asFileName(id)}` : ""}${suffix}.jsonl`);
      const name =
        [id, type, model]
          .filter(Boolean)
          .join("__")
          .replace(/[^\w.-]/g, "_") + suffix;
      await writeWhole(path, predictionLines(client, document, byFile.get(`${id}/${rep}`) ?? [], name));
      status.success(`Wrote ${path}`);
    }
  }
  const missing = totalExecutions - judged.length;
  if (missing > 0) status.warn(`Left out of the predictions: ${plural(missing, "execution")} with no verdict`);
}

/** Text that was cut short may end in half a character, which Python cannot encode. */
const wellFormed = (_key: string, value: unknown): unknown =>
  typeof value === "string" ? value.toWellFormed() : value;

async function writeTrajectories(client: Client, document: BatchDocument, folder: string): Promise<void> {
  const params = { id: document.batchId };
  let count = 0;
  for await (const { data } of callForEvents(client, "GET /v1/batches/{id}/trajectories", { params })) {
    const { backendId, taskId, rep, trajectory } = data;
    const path = join(folder, asFileName(backendId), `${asFileName(taskId)}${repSuffix(document, rep)}.json`);
    await mkdir(dirname(path), { recursive: true });
    await writeWhole(path, [`${JSON.stringify(trajectory, wellFormed, 2)}\n`]);
    count++;
  }
  client.signal?.throwIfAborted();
  if (count === 0) status.warn("No trajectory was written: no agent has a transcript in this batch");
  else status.success(`Wrote ${plural(count, "trajectory file")} in ${folder}`);
}

export async function writeOutputs(client: Client, document: BatchDocument, outputs: Outputs): Promise<void> {
  const { report, predictions, trajectories } = outputs;
  const failed =
    (what: string, example: string) =>
    (thrown: unknown): never => {
      client.signal?.throwIfAborted();
      throw new TangleError("INVALID_STATE", `The ${what} could not be written`, {
        cause: messageOf(thrown),
        nextStep: "The results are kept, so they can be written again.",
        fix: `tangle batch show ${document.batchId} --${what} ${example}`,
      });
    };
  await writeReports(client, document, report);
  if (predictions)
    await writePredictions(client, document, resolveUserPath(predictions)).catch(failed("predictions", "out.jsonl"));
  if (trajectories)
    await writeTrajectories(client, document, resolveUserPath(trajectories)).catch(failed("trajectories", "out"));
}
