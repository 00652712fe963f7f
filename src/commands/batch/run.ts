import { BATCH_KEY } from "../../api/batch/names.ts";
import type { BatchDocument } from "../../api/batch/result.ts";
import type { Run } from "../../api/run.ts";
import { flag } from "../../cli/flags.ts";
import { noteRun, printNote } from "../../cli/output.ts";
import { status } from "../../cli/progress.ts";
import { batchSummary } from "../../cli/views/batch.ts";
import { createBatchProgress } from "../../cli/views/batch-progress.ts";
import { cancelsBatch, runBatch } from "../../client/batches.ts";
import { connect } from "../../client/client.ts";
import { clientCommand } from "../shared/command.ts";
import { addDefaults } from "../shared/defaults.ts";
import { detachedOutcome, LAUNCH_FLAGS, launchOf } from "../shared/run.ts";
import { checkSourceFlags } from "../shared/source.ts";
import { checkOutputs, OUTPUT_FLAGS, writeOutputs } from "./shared/outputs.ts";
import { batchRequest, REQUEST_FLAGS } from "./shared/request.ts";
import { exitCodeOf } from "./shared/result.ts";

export default clientCommand({
  details: [
    "Every task runs on every backend, each in a sandbox of its own. Exits 1 unless all of them pass. Ctrl-C cancels the batch and keeps what has finished.",
    "With `--idempotency-key` the batch goes on if this command dies. The same command then joins it, or runs again only what has no verdict yet.",
  ],
  flags: {
    ...REQUEST_FLAGS,
    stream: flag.boolean("Print a line as each execution starts, retries and ends"),
    idempotencyKey: flag.string("key", "A name to rejoin this batch by", { format: BATCH_KEY }),
    replayOnly: flag.boolean("Rejoin that batch, but never start one or rerun its errors", { needs: "idempotencyKey" }),
    ...OUTPUT_FLAGS,
    dryRun: flag.boolean("Check the batch, say how many executions it has and their likely cost, and run nothing", {
      conflicts: ["replayOnly"],
    }),
    ...LAUNCH_FLAGS,
    detach: { ...LAUNCH_FLAGS.detach, conflicts: ["report", "predictions", "trajectories", "stream"] },
  },
  examples: [
    'tangle batch run --history 10 --backend a=claude-code --backend b=codex --verify "npm test"',
    'tangle batch run --tasks swe-bench.jsonl --backend oracle --backend none --verify "pytest {tests}"',
    'tangle batch run --tasks tasks.json --backend a=claude-code --backend b=codex --from . --verify "npm test" --reps 3 --report report.html',
    'tangle batch run --task "docs=Mend the README" --backend a=pi:openai/gpt-5.5 --from . --idempotency-key nightly',
    "tangle batch run --tasks tasks.json --backend a=claude-code --from . --reps 5 --dry-run",
    "tangle batch run --request request.json --json",
    "tangle batch run --tasks tasks.csv --backend a=codex --from . --detach --name compare",
  ],
  async defaults(flags, given) {
    if (given.has("request")) return;
    const impliesFrom = given.has("issue");
    if (given.has("history") && !given.has("from")) given.set("from", ".");
    if (given.has("backend")) return addDefaults(flags, given, { flagFor: { model: null }, impliesFrom });
    await addDefaults({ ...flags, harness: flag.string("type", "The agent of the only backend") }, given, {
      impliesFrom,
    });
    const harness = given.get("harness");
    if (given.delete("harness")) given.set("backend", [`${harness}=${harness}`]);
  },
  check: ({ flags }) => checkSourceFlags(flags),
  async run({ flags, typed, client, globals, signal, style }) {
    const { stream, idempotencyKey: key, replayOnly } = flags;
    await checkOutputs(client, flags, [flags.tasks, flags.request]);
    const request = await batchRequest(flags, typed, client);
    if (!request.source && !request.git && !request.tasks.some(({ ref, harbor }) => ref || harbor))
      status.info("With no --from, each execution starts in an empty workspace");
    const options = { key, replayOnly, ...(await launchOf(client, flags, request.source?.path)) };
    if (flags.dryRun) {
      const { dryRun } = await import("./shared/dry-run.ts");
      return dryRun(client, { request, key, project: options.project }, globals.json, style);
    }
    let run: Run | undefined;
    let document: BatchDocument | undefined;
    try {
      using progress = createBatchProgress(stream, globals.json);
      const onStart = (started: Run): void => {
        run = started;
        noteRun(run);
      };
      document = await runBatch(client, request, { ...options, onStart, onEvent: progress.update });
    } finally {
      if (signal.aborted && !cancelsBatch(signal.reason, options))
        printNote("The batch goes on. Run this again to rejoin it.");
      else if (signal.aborted || document?.status === "cancelled") printNote("Batch cancelled.");
    }
    if (!document) return detachedOutcome(run as Run);
    // What finished before a Ctrl-C still gets its report.
    await writeOutputs(connect({ globals, signal: new AbortController().signal }), document, flags);
    const text = `${stream ? "\n" : ""}${batchSummary(document, false, style)}`;
    return { data: document, text, exitCode: exitCodeOf(document) };
  },
});
