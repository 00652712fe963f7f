// Taking a run's result to a pull request, for `pr` and for `agent prompt --pr`.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Changes } from "../../api/changes.ts";
import { receiptOf } from "../../api/proof.ts";
import type { RunDetails, RunResult } from "../../api/run.ts";
import type { Receipt } from "../../api/verification.ts";
import { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { createSpinner, status } from "../../cli/progress.ts";
import { aboutChanges, branchChanges, targetOf } from "../../client/changes.ts";
import type { Client } from "../../client/client.ts";
import { findDestination, type Publication, type Published, publish } from "../../forge/publish.ts";
import { namePaths } from "../../workspace/tree/paths.ts";
import { recheck } from "./recheck.ts";
import { changesOf } from "./run.ts";

/** A push runs these with the project's secrets. */
const WORKFLOW = /^(\.github\/(workflows|actions)\/|\.gitlab-ci\.yml$|\.gitlab\/ci\/)/;

type Options = Publication["options"] & { isUnread?: boolean };

/** The branch lacks the user's uncommitted work, and may have their commits. Its own verdict is the one to publish. */
async function checkBranch(client: Client, changes: Changes, receipt: Receipt, folder: string, ref: string) {
  status.info("The branch differs from what was checked, so it is checked too");
  const source = { path: join(folder, changes.workdir ?? ""), ref };
  const include = changes.included?.map((path) => join(folder, path)).filter((path) => existsSync(path));
  try {
    const request = {
      sandbox: { ...receipt.sandbox, source, include },
      receipt,
      changesId: changes.id,
      isApplied: true,
    };
    const verification = await recheck(client, request);
    const { agent, model, totalTokens, costUsd } = receipt;
    const verdict = verification.passed ? "passed" : "failed";
    return { verdict, receipt: receiptOf(verification, { agent, model, totalTokens, costUsd }) } as const;
  } catch (thrown) {
    client.signal?.throwIfAborted();
    return {
      verdict: undefined,
      receipt: undefined,
      failure: `the branch could not be checked: ${TangleError.from(thrown).message}`,
    };
  }
}

async function publishResult(client: Client, run: RunDetails, result: RunResult, options: Options): Promise<Published> {
  // What is on a branch may be published already, so taking files for oneself neither adds to it nor strips it.
  const { partId } = result.onBranch ?? result;
  const isPart = partId !== undefined;
  const changes = await changesOf(client, run.id, { ...result, changesId: partId ?? result.changesId });
  const { origin, files } = changes;
  if (files.length === 0)
    throw new TangleError("NO_CHANGES", "There is nothing for a pull request", { cause: "no files changed" });
  if (!origin) throw new TangleError("SOURCE_INVALID", "The work began from no commit, so it cannot be a pull request");
  const workflows = files.map(({ path }) => origin.prefix + path).filter((path) => WORKFLOW.test(path));
  if (options.isUnread && workflows.length > 0) {
    throw new TangleError(
      "PROTECTED_CHANGED",
      `Nothing was pushed, because the agent changed ${namePaths(workflows)}`,
      {
        cause: "a push would run that with the project's secrets",
        nextStep: "Read it with `tangle diff`, and go on if it is what you want.",
        details: { files: workflows },
      },
    );
  }
  using spinner = createSpinner();
  spinner.show("Finding the pull request");
  const place = { cwd: await targetOf(client, changes, undefined), signal: client.signal };
  const [destination, about] = await Promise.all([findDestination(place), aboutChanges(client, changes)]);
  const published = await publish(destination, {
    ...{
      ...result,
      failure: run.error?.message,
      home: client.target.home,
      about,
      origin: origin.commit,
      options,
      isPart,
    },
    applyTo: (branch, upstream) => branchChanges(client, changes, branch, { upstream }),
    checkAgain: (ref) => checkBranch(client, changes, result.receipt as Receipt, place.cwd, ref),
    onStep: spinner.show,
  });
  const { created, draft, number, branch, base, doubt, notes } = published;
  status.success(
    `${created ? "Opened" : "Updated"} ${draft ? "draft " : ""}pull request ${number}: ${branch} into ${base}`,
  );
  if (isPart)
    status.info(
      `It holds the part that you took. To add the rest: tangle apply ${shellJoin([run.id, "--branch", branch])}`,
    );
  if (run.results.length > 1) status.info(`It holds the result ${result.name}`);
  if (changes.applied)
    status.info(`It holds the agent's work as the run has it. Edits of your own go in as commits on ${branch}.`);
  if (doubt) status.warn(`It is a draft, as the work is not verified: ${doubt}`);
  for (const note of [...notes, ...(changes.notes ?? [])]) status.info(note);
  return published;
}

/** Any failure names the command that goes on. */
export function openPullRequest(
  client: Client,
  run: RunDetails,
  result: RunResult,
  options: Options,
): Promise<Published> {
  return publishResult(client, run, result, options).catch((thrown) => {
    const error = TangleError.from(thrown);
    if (/^(NO_CHANGES|USAGE)$/.test(error.code)) throw error;
    const { branch, base, title } = { ...options, ...(error.advice.details as Options) };
    const named = Object.entries({ result: run.results.length > 1 && result.name, branch, base, title });
    const flags = [
      ...named.flatMap(([flag, value]) => (value ? [`--${flag}`, value] : [])),
      ...(options.draft ? ["--draft"] : []),
    ];
    const { fix, nextStep = "The work is kept. Put that right, and go on." } = error.advice;
    Object.assign(error.advice, {
      nextStep,
      fix: [fix ?? [], `tangle pr ${shellJoin([run.id, ...flags])}`].flat().join(" && "),
    });
    throw error;
  });
}
