// What the commands that start a run, or name one or its result, have in common.

import type { Changes } from "../../api/changes.ts";
import type { Run, RunDetails, RunResult, StartRunInput } from "../../api/run.ts";
import type { Receipt } from "../../api/verification.ts";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { RUN_NAME } from "../../base/names.ts";
import { shellQuote } from "../../base/shell.ts";
import type { Outcome } from "../../cli/command.ts";
import { errorDocument } from "../../cli/errors.ts";
import { type Argument, type FlagValues, flag } from "../../cli/flags.ts";
import { noteRun, printNote } from "../../cli/output.ts";
import { status } from "../../cli/progress.ts";
import { STDERR, styleFor } from "../../cli/terminal.ts";
import { resultTable } from "../../cli/views/runs.ts";
import { call } from "../../client/call.ts";
import { captureChanges } from "../../client/changes.ts";
import type { Client } from "../../client/client.ts";
import { projectOf } from "../../client/project.ts";
import { getRun, preferOwnRun } from "../../client/runs.ts";

export const LAUNCH_FLAGS = {
  detach: flag.boolean("Return at once, and let the run go on in the background"),
  name: flag.string("name", "A name to find the run by", { format: RUN_NAME }),
};

export const RUN_ARGUMENT = {
  description: "A run's id, the start of one, or its name. Unset: this folder's latest run",
  optional: true,
} as const satisfies Argument;

/** The fields that every request to start a run has. `folder` is its project, by default the current folder. */
export async function launchOf(
  client: Client,
  { detach, name }: FlagValues<typeof LAUNCH_FLAGS>,
  folder?: string,
): Promise<Pick<StartRunInput, "detach" | "follow" | "name" | "project">> {
  return { detach, follow: !detach, name, project: await projectOf(client, folder) };
}

/** What `--detach` prints: the id alone on stdout, for `$(…)`. */
export function detachedOutcome({ id, kind, name, status: runStatus }: Run): Outcome {
  status.success(`Run ${id} is going on. Follow it with: tangle runs logs ${name ?? id} --follow`);
  return { data: { ok: true, runId: id, kind, name, status: runStatus }, text: id };
}

export const runFailure = (runId: string, failure: TangleError): Outcome => ({
  data: errorDocument(failure, runId),
  failure,
});

/** Why a run that has stopped is no success. */
export function failureOf({ id, status: runStatus, error, waitingFor }: Run): TangleError | undefined {
  if (runStatus === "completed") return undefined;
  const fix = `tangle runs resume ${id}`;
  if (error) return TangleError.fromWire(runStatus === "interrupted" ? { fix, ...error } : error);
  const what = waitingFor ? `Run ${id} is waiting for ${waitingFor}` : `Run ${id} is ${runStatus}`;
  return new TangleError("INVALID_STATE", what, { fix });
}

/** What was typed, or else the id of this folder's latest run. */
export async function chooseRun(client: Client, typed: string | undefined): Promise<string> {
  if (typed !== undefined) return preferOwnRun(client, typed);
  const project = await projectOf(client);
  const { runs } = await call(client, "GET /v1/runs", { query: { project, order: "newest", limit: 1 } });
  const [latest] = runs;
  if (latest) return latest.id;
  throw new TangleError("NOT_FOUND", `There is no run in ${project}`, {
    nextStep: "Name a run, or start one here with `tangle agent prompt --from .`.",
    fix: "tangle runs list --all",
  });
}

export async function loadRun(client: Client, typed: string | undefined, report = false): Promise<RunDetails> {
  const run = await getRun(client, typed ?? (await chooseRun(client, typed)), { report });
  noteRun(run);
  return run;
}

export const RESULT_FLAG = flag.string("name", "Which result to take, where the run has several");

/** Of a prompt's attempts, the one that the user has taken, or else the best. */
export function preferredAttempt(results: RunResult[]): RunResult | undefined {
  const best = results.find((result) => result.best);
  const taken = results.filter(({ applied, partId }) => applied || partId);
  return best && !taken.includes(best) ? (taken[0] ?? best) : best;
}

export function chooseResult(run: RunDetails, wanted: string | undefined, verb: string, json: boolean): RunResult {
  const { id, results } = run;
  const exact = results.filter(({ name }) => name === (wanted ?? preferredAttempt(results)?.name));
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

export const AT_FLAG = flag.integer("n", [1, Number.MAX_SAFE_INTEGER], "Take the work as it stood after this step");

/** A run has steps before it has a result, so one is chosen only among several. */
export const resultWithSteps = (
  run: RunDetails,
  wanted: string | undefined,
  verb: string,
  json: boolean,
): string | undefined =>
  wanted !== undefined || run.results.length > 1 ? chooseResult(run, wanted, verb, json).name : undefined;

export const changesAt = (client: Client, id: string, step: number, result: string | undefined): Promise<Changes> =>
  call(client, "POST /v1/runs/{id}/changes", { params: { id }, body: { step, result } });

export function receiptOfResult({ id }: Run, { receipt }: RunResult): Receipt {
  if (receipt) return receipt;
  throw new TangleError("NOT_FOUND", `Run ${id} has no receipt`, { cause: "its work was not checked" });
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
