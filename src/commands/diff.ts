import { status } from "../cli/progress.ts";
import { DIFF_FLAGS, showChanges } from "./shared/changes.ts";
import { clientCommand } from "./shared/command.ts";
import { PATHS_ARGUMENT, partOf, pathsNamed } from "./shared/part.ts";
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

export default clientCommand({
  details:
    "Works for every kind of run. On a terminal it uses your git pager and colours. Piped, it prints a patch that `git apply` takes.",
  args: { run: RUN_ARGUMENT, paths: PATHS_ARGUMENT },
  flags: { result: RESULT_FLAG, at: AT_FLAG, ...DIFF_FLAGS },
  examples: [
    "tangle diff",
    "tangle diff 4f9a --stat",
    "tangle diff --at 3",
    "tangle diff nightly --result fix-login/codex",
  ],
  async run({ args, flags, client, globals, signal }) {
    const run = await loadRun(client, args.run);
    const choice = [run, flags.result, "diff", globals.json] as const;
    const whole = await (flags.at
      ? changesAt(client, run.id, flags.at, resultWithSteps(...choice))
      : changesOf(client, run.id, chooseResult(...choice)));
    const changes =
      args.paths.length > 0 ? await partOf(client, whole, await pathsNamed(client, whole, args.paths)) : whole;
    if (run.status === "running" && !flags.at) status.info(`Run ${run.id} is still going on, so this may not be all`);
    const shown = await showChanges(client, changes, { stat: flags.stat, json: globals.json, signal });
    return { ...shown, data: { ...changes, runId: run.id } };
  },
});
