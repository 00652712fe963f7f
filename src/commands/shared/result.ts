// Choosing one of a run's results, whatever its kind.

import type { Changes } from "../../api/changes.ts";
import type { RunDetails, RunResult } from "../../api/run.ts";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { shellQuote } from "../../base/shell.ts";
import { flag } from "../../cli/flags.ts";
import { printNote } from "../../cli/output.ts";
import { STDERR, styleFor } from "../../cli/terminal.ts";
import { resultTable } from "../../cli/views/runs.ts";
import { call } from "../../client/call.ts";
import { captureChanges } from "../../client/changes.ts";
import type { Client } from "../../client/client.ts";

export const RESULT_FLAG = flag.string("name", "Which result to take, where the run has several");

export function chooseResult(run: RunDetails, wanted: string | undefined, verb: string, json: boolean): RunResult {
  const { id, results } = run;
  const exact = results.filter(({ name }) => name === wanted);
  const [only, ...others] = exact.length > 0 ? exact : results.filter(({ name }) => name.startsWith(wanted ?? ""));
  if (only && others.length === 0) return only;
  if (results.length === 0) {
    const cause = run.status === "running" ? "it has produced none yet" : run.error?.message;
    throw new TangleError("NOT_FOUND", `Run ${id} has no result`, { cause, fix: `tangle runs show ${id}` });
  }
  const choices = only ? [only, ...others] : results;
  const best = choices.find(({ verdict }) => verdict === "passed") ?? (choices[0] as RunResult);
  if (!json) printNote(`${resultTable(choices, styleFor(STDERR))}\n`);
  const what = only ? `Run ${id} has ${plural(choices.length, "result")}` : `Run ${id} has no result ${wanted}`;
  throw new TangleError("USAGE", what, {
    nextStep: "Choose one with --result.",
    fix: `tangle ${verb} ${id} --result ${shellQuote(best.name)}`,
    details: { results: choices },
  });
}

/** Work that the run has not saved yet is read from its sandbox. */
export function changesOf(client: Client, runId: string, { changesId, sandboxId }: RunResult): Promise<Changes> {
  const changes = changesId
    ? call(client, "GET /v1/changes/{id}", { params: { id: changesId } })
    : captureChanges(client, sandboxId ?? "");
  return changes.catch((thrown) => {
    if (TangleError.from(thrown).code !== "NOT_FOUND") throw thrown;
    throw new TangleError("NOT_FOUND", `The result of run ${runId} is gone`, { cause: "its sandbox was deleted" });
  });
}
