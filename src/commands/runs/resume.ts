import type { LogEntry } from "../../api/run.ts";
import { usageError } from "../../cli/flags.ts";
import { noteRun, writeText } from "../../cli/output.ts";
import { status } from "../../cli/progress.ts";
import { STDERR, styleFor } from "../../cli/terminal.ts";
import { resumeRun } from "../../client/runs.ts";
import { clientCommand } from "../shared/command.ts";
import { TIMEOUT } from "../shared/flags.ts";
import { PROFILE_FLAGS, secretsFor, secretsGrantedTo } from "../shared/profile.ts";
import { detachedOutcome, LAUNCH_FLAGS, loadRun, RUN_ARGUMENT } from "../shared/run.ts";
import { createLogReader, stoppedRun, viewOf } from "./shared/views.ts";

export default clientCommand({
  details:
    "Nothing that finished is done or paid for again, and the run keeps its budget. To answer a gate or to raise a cap, use `graph run --resume` or `supervise --resume`.",
  args: { run: RUN_ARGUMENT },
  flags: {
    detach: LAUNCH_FLAGS.detach,
    timeout: { ...TIMEOUT, description: "Give a prompt's turn this long, from now" },
    secret: { ...PROFILE_FLAGS.secret, description: "Give a run on a server this stored secret again" },
  },
  examples: ["tangle runs resume", "tangle runs resume 4f9a --timeout 20m --detach"],
  async run({ args, flags: { detach, secret, timeout }, client }) {
    const earlier = await loadRun(client, args.run);
    if (timeout && earlier.kind !== "prompt") {
      throw usageError(`--timeout is only for a prompt, and ${earlier.id} is of the kind ${earlier.kind}`);
    }
    const secrets = await secretsFor(undefined, [...secretsGrantedTo(client, earlier), ...secret]);
    const textOf = createLogReader(await viewOf(earlier.kind), styleFor(STDERR));
    const request = { detach, follow: !detach, secrets, input: timeout && { timeoutMs: timeout } };
    const showsLog = !detach && earlier.status !== "completed";
    const onEvent = (entry: LogEntry): void => writeText(STDERR, showsLog ? textOf(entry) : "");
    const run = await resumeRun(client, earlier.id, request, { onStart: noteRun, onEvent });
    if (run.status === "completed" && run.endedAt === earlier.endedAt)
      status.info(`Run ${run.id} had nothing left to do`);
    return detach && run.status === "running" ? detachedOutcome(run) : stoppedRun(client, run);
  },
});
