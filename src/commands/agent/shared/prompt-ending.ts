// What follows a prompt's turn: its summary, `--apply` and `--pr`, and the document of `--json`.
import type { PromptResult } from "../../../api/prompt.ts";
import { type PromptOutcome, withFailure } from "../../../api/prompt-fold.ts";
import { filesToReview } from "../../../api/proof.ts";
import type { Run, RunDetails } from "../../../api/run.ts";
import { TangleError } from "../../../base/errors.ts";
import type { Outcome } from "../../../cli/command.ts";
import { errorDocument } from "../../../cli/errors.ts";
import { paragraphs } from "../../../cli/format.ts";
import { printNote } from "../../../cli/output.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { STDERR, styleFor } from "../../../cli/terminal.ts";
import { nextCommands, promptSummary } from "../../../cli/views/prompt.ts";
import { attemptsSummary } from "../../../cli/views/runs.ts";
import { applyChanges } from "../../../client/changes.ts";
import { type Client, withSignal } from "../../../client/client.ts";
import { projectOf } from "../../../client/project.ts";
import type { PromptRun } from "../../../client/prompt.ts";
import { getRun } from "../../../client/runs.ts";
import type { Published } from "../../../forge/publish.ts";
import type { Applied } from "../../../workspace/apply/working-tree.ts";
import { reportApplied, sayWaiting } from "../../shared/changes.ts";
import { failureOf } from "../../shared/run.ts";

type Finished = PromptOutcome & { applied?: Applied & { target: string }; pullRequest?: Published };
type Wishes = Record<"apply" | "pr" | "stream" | "json" | "hasAttempts", boolean>;

async function applyResult(client: Client, result: PromptResult): Promise<Finished> {
  try {
    client.signal?.throwIfAborted();
    if (!result.changes) throw new TangleError("UNSUPPORTED", "This host reported no changes for --apply");
    const files = filesToReview(result.verification);
    if (files.length === 0)
      return { result, applied: await applyChanges(client, result.changes, { onWait: sayWaiting }) };
    throw new TangleError("PROTECTED_CHANGED", "The changes were not applied", {
      cause: `the agent changed protected files: ${files.join(", ")}`,
      nextStep: "Review them, and apply if they are what you want.",
      fix: `tangle sandbox apply ${result.sandboxId}`,
      details: { files },
    });
  } catch (thrown) {
    const error = TangleError.from(thrown);
    // Point to `sandbox apply`: it has --force and --branch, and does not pay for the turn again.
    if (error.code.startsWith("APPLY_")) error.advice.fix ??= `tangle sandbox apply ${result.sandboxId}`;
    return withFailure(result, error);
  }
}

/** Work that fell short becomes a draft, and the command still fails. */
async function publishResult(client: Client, run: RunDetails, finished: Finished): Promise<Finished> {
  const { result, failure } = finished;
  const own = run.results.find(({ sandboxId }) => sandboxId === result.sandboxId);
  if (!own || client.signal?.aborted || failure?.code === "CANCELLED" || (failure && !result.changes?.files.length))
    return finished;
  const { openPullRequest } = await import("../../shared/pull-request.ts");
  return openPullRequest(client, run, own, { isUnread: true }).then(
    (pullRequest) => ({ ...finished, pullRequest }),
    (thrown) => ({ ...finished, ...withFailure(result, TangleError.from(thrown)) }),
  );
}

function documentOf({ result, failure, applied, pullRequest }: Finished, streamed: boolean): object {
  const document = {
    ...result,
    applied,
    pullRequest,
    ...(streamed && { outcome: result.status, tokenUsage: result.usage }),
  };
  if (!failure) return document;
  const { nextStep, fix, retryable, details } = errorDocument(failure).error;
  return { ok: false, ...document, nextStep, fix, retryable, details };
}

export async function endPrompt(
  client: Client,
  { run, turn, sandboxDeleted }: PromptRun,
  wishes: Wishes,
): Promise<Outcome> {
  if (!turn) throw failureOf(run as Run);
  // Only the run's error has the `tangle runs resume` command, or knows of what went wrong around the turn.
  const isTheRuns = run?.error && (!turn.failure || wishes.hasAttempts || /^(TIMEOUT|CANCELLED)$/.test(run.error.code));
  let finished: Finished = isTheRuns ? withFailure(turn.result, failureOf(run) as TangleError) : turn;
  if (wishes.apply && !finished.failure) finished = await applyResult(client, turn.result);
  const details =
    run && (wishes.pr || wishes.hasAttempts) ? await getRun(withSignal(client, undefined), run.id) : undefined;
  const attempts = wishes.hasAttempts ? details : undefined;
  const isHere = !wishes.json && run?.project === (await projectOf(client));
  const advice = finished.failure?.advice;
  if (isHere && advice?.fix)
    advice.fix = advice.fix.replace(/^(tangle agent prompt) sbx_\w+ (.*) --session \S+$/s, "$1 --continue $2");
  if (!wishes.json && !sandboxDeleted) {
    const style = styleFor(STDERR);
    const next = finished.applied || wishes.pr ? {} : nextCommands(turn.result, run?.id, isHere);
    const summary = promptSummary({ ...turn.result, runId: run?.id }, next, style);
    const goesOn = finished.failure || finished.applied || wishes.pr;
    printNote(`\n${paragraphs([attempts && attemptsSummary(attempts, style), summary])}${goesOn ? "\n" : ""}`);
  }
  if (finished.applied) reportApplied(finished.applied);
  if (wishes.pr && details) finished = await publishResult(client, details, finished);
  // `usage` and the receipt are the chosen attempt's. The cost is what was paid in all.
  const inAll = attempts && {
    attempts: attempts.results,
    totalTokens: attempts.totalTokens,
    costUsd: attempts.costUsd,
  };
  const data = { runId: run?.id, ...documentOf(finished, wishes.stream), ...inAll, sandboxDeleted };
  return { data, text: finished.pullRequest && oneLine(finished.pullRequest.url), failure: finished.failure };
}
