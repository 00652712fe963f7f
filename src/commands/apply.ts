import type { Changes } from "../api/changes.ts";
import type { RunDetails } from "../api/run.ts";
import { TangleError } from "../base/errors.ts";
import { flag, usageError } from "../cli/flags.ts";
import { status } from "../cli/progress.ts";
import { resultOnBranch } from "../client/changes.ts";
import type { Client } from "../client/client.ts";
import { resolveUserPath } from "../formats/user-file.ts";
import { APPLY_FLAGS, bringChanges } from "./shared/changes.ts";
import { clientCommand } from "./shared/command.ts";
import { PATHS_ARGUMENT, partOf, pathsNamed, pathsPicked } from "./shared/part.ts";
import {
  AT_FLAG,
  changesAt,
  changesOf,
  chooseResult,
  loadRun,
  RESULT_FLAG,
  RUN_ARGUMENT,
  resultWithSteps,
} from "./shared/run.ts";

async function resultToApply(
  client: Client,
  run: RunDetails,
  flags: { result?: string; force: boolean },
  json: boolean,
): Promise<Changes> {
  // A running run's only result may be half done. Where it has several, each is finished by the time it is listed.
  if (run.status === "running" && run.results.length <= 1 && !flags.result && !flags.force) {
    throw new TangleError("APPLY_REFUSED", `Nothing was applied, because run ${run.id} is still going on`, {
      nextStep: "Wait for it and apply again, or pass --force to take what there is.",
      fix: `tangle runs wait ${run.id}`,
      details: { reason: "turn-running" },
    });
  }
  const result = chooseResult(run, flags.result, "apply", json);
  const changes = await changesOf(client, run.id, result);
  if (result.verdict === "failed") status.warn("This result did not pass its check");
  else if (!result.verdict && run.status !== "completed") status.warn(`The run did not complete: it is ${run.status}`);
  for (const warning of result.warnings ?? []) status.warn(warning);
  return changes;
}

export default clientCommand({
  details:
    "Works for every kind of run. The changes go to the folder that the run began from. If they conflict with your own, nothing is written and the files are named. `tangle undo` takes them back.",
  args: { run: RUN_ARGUMENT, paths: PATHS_ARGUMENT },
  flags: { result: RESULT_FLAG, at: AT_FLAG, pick: flag.boolean("Choose the files from a list"), ...APPLY_FLAGS },
  examples: [
    "tangle apply",
    "tangle apply -- src/parser docs/usage.md",
    "tangle apply 4f9a --branch fix/login",
    "tangle apply nightly --result fix-login/codex",
  ],
  check({ args, flags }) {
    if (flags.pick && args.paths.length > 0) throw usageError("--pick cannot be used with paths");
  },
  async run({ args, flags, client, globals }) {
    const run = await loadRun(client, args.run);
    const changes = await (flags.at
      ? changesAt(client, run.id, flags.at, resultWithSteps(run, flags.result, "apply", globals.json))
      : resultToApply(client, run, flags, globals.json));
    const { branch, pick } = flags;
    const to = flags.to && resolveUserPath(flags.to);
    const named = args.paths.length > 0 ? await pathsNamed(client, changes, args.paths, to) : undefined;
    const paths = pick ? await pathsPicked(changes, client.signal) : named;
    const onto = paths && branch ? await resultOnBranch(client, changes, branch, to) : changes.applied;
    const taken = paths ? await partOf(client, changes, paths, onto) : changes;
    const applied = await bringChanges(client, taken, flags, paths);
    const isPart = taken.id !== changes.id;
    if (isPart) {
      const check = run.verdict
        ? " This part is not verified: `tangle verify` checks it."
        : " This part is not verified.";
      status.warn(`The rest stays in the run.${check}`);
    }
    return {
      ...applied,
      data: { ...(applied.data as object), runId: run.id, ...(isPart && { part: true, verified: false }) },
    };
  },
});
