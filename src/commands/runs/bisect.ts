import type { Bisection } from "../../api/step.ts";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { shellQuote } from "../../base/shell.ts";
import { createSpinner } from "../../cli/progress.ts";
import { checkLines } from "../../cli/views/check.ts";
import { callForEvents } from "../../client/call.ts";
import type { Client } from "../../client/client.ts";
import { streamInterrupted } from "../../client/events.ts";
import { clientCommand } from "../shared/command.ts";
import { loadRun, RESULT_FLAG, RUN_ARGUMENT, resultWithSteps } from "../shared/run.ts";

async function bisect(client: Client, id: string, result: string | undefined): Promise<Bisection> {
  using spinner = createSpinner();
  for await (const update of callForEvents(client, "POST /v1/runs/{id}/bisect", { params: { id }, body: { result } })) {
    if (update.event === "bisected") return update.data;
    spinner.follow(update);
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("the search ended", { nextStep: "Try again." });
}

export default clientCommand({
  details:
    "It runs the run's check on the work as it stood after each step, from the last back, and stops at the first that passes. No agent runs, and nothing is written to your files.",
  args: { run: RUN_ARGUMENT },
  flags: { result: RESULT_FLAG },
  examples: ["tangle runs bisect", "tangle runs bisect nightly --result fix-login/codex"],
  async run({ args, flags, client, globals, style }) {
    const run = await loadRun(client, args.run);
    const result = resultWithSteps(run, flags.result, "runs bisect", globals.json);
    const found = await bisect(client, run.id, result);
    const data = { ok: found.step !== null, runId: run.id, ...found };
    if (!found.verification) {
      const cause = `${plural(found.checked.length, "state")} of its files failed the check`;
      const failure = new TangleError("VERIFY_FAILED", `No step of run ${run.id} passed`, { cause });
      return { data: { ...data, errorCode: failure.code, error: failure.summary }, failure };
    }
    const which = `${run.id}${flags.result ? ` --result ${shellQuote(result ?? "")}` : ""} --at ${found.step}`;
    const next = [`Review  ${style.cyan(`tangle diff ${which}`)}`, `Apply   ${style.cyan(`tangle apply ${which}`)}`];
    const lines = [`Step ${found.step} is the last that passes`, checkLines(found.verification, style), ...next];
    return { data, text: lines.join("\n") };
  },
});
