import type { Changes } from "../api/changes.ts";
import type { RunDetails } from "../api/run.ts";
import { TangleError } from "../base/errors.ts";
import { status } from "../cli/progress.ts";
import type { Client } from "../client/client.ts";
import { APPLY_FLAGS, bringChanges } from "./shared/changes.ts";
import { clientCommand } from "./shared/command.ts";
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
  args: { run: RUN_ARGUMENT },
  flags: { result: RESULT_FLAG, at: AT_FLAG, ...APPLY_FLAGS },
  examples: ["tangle apply", "tangle apply 4f9a --branch fix/login", "tangle apply nightly --result fix-login/codex"],
  async run({ args, flags, client, globals }) {
    const run = await loadRun(client, args.run);
    const changes = await (flags.at
      ? changesAt(client, run.id, flags.at, resultWithSteps(run, flags.result, "apply", globals.json))
      : resultToApply(client, run, flags, globals.json));
    const applied = await bringChanges(client, changes, flags);
    return { ...applied, data: { ...(applied.data as object), runId: run.id } };
  },
});
