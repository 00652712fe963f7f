import { MAX_EXECUTIONS } from "../../api/batch/names.ts";
import type { BatchDocument } from "../../api/batch/result.ts";
import { executionLabel } from "../../api/batch/wording.ts";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { command, type Outcome } from "../../cli/command.ts";
import { errorDocument } from "../../cli/errors.ts";
import { usageError } from "../../cli/parse-flags.ts";
import { createSpinner, status } from "../../cli/progress.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { STDOUT, styleFor } from "../../cli/terminal.ts";
import { batchSummary } from "../../cli/views/batch.ts";
import { parseSeat } from "../../formats/graph/seat.ts";
import { digestOf, openDataset, readCases, SPLITS } from "../../graph/dataset/read.ts";
import { SHIPPED_DATASET } from "../../graph/dataset/shipped.ts";
import { logUnsealing, readUnsealings } from "../../graph/dataset/unseal-log.ts";
import { findArms, previewArms, reviewArms } from "../../graph/improve/arms.ts";
import { documentOf } from "../../graph/improve/document.ts";
import { evidenceFolder, keptPatch, keptTranscript } from "../../graph/improve/evidence.ts";
import { measure } from "../../graph/improve/measure.ts";
import type { Stage } from "../../graph/improve/replay.ts";
import { schedule } from "../../graph/improve/schedule.ts";
import { checkReportPaths, REPORT, writeReportsFrom } from "../shared/batch-report.ts";
import { BUDGET_FLAGS, budgetOf } from "../shared/budget.ts";
import { BENCH_FLAGS, benchOf } from "./shared/bench.ts";
import { PARAM_FLAG, splitParams } from "./shared/params.ts";
import { seatsFor } from "./shared/run.ts";

const COUNT = { type: "integer", value: "n", min: 1, max: MAX_EXECUTIONS } as const;

/** A run's own advice is to resume that run, which a measurement does for it. */
function unfinished({ code, message, advice }: TangleError): TangleError {
  const isCap = code === "BUDGET_EXHAUSTED";
  const own = isCap ? [] : [advice.nextStep, advice.fix].join("\n").split("\n");
  const again = `Finished replays are kept: run the same command again${isCap ? " with a higher cap" : ""} to go on.`;
  const nextStep = [...own.filter((line) => line && !/--resume|run (goes|can go) on/.test(line)), again].join("\n");
  const cause = isCap ? "the measurement has reached its cap" : advice.cause;
  return TangleError.fromWire({ code, message: isCap ? "The budget ran out" : message, cause, nextStep });
}

function outcomeOf(document: BatchDocument, fault: TangleError | undefined): Outcome {
  const failure = fault && unfinished(fault);
  const diffs = evidenceFolder(document.batchId);
  const figures = { Batch: undefined, Apply: undefined, Diffs: oneLine(diffs) };
  return {
    data: { ...(failure ? errorDocument(failure) : { ok: true }), ...document, evidenceFolder: diffs },
    text: document.results.length > 0 ? batchSummary(document, false, styleFor(STDOUT), figures) : undefined,
    failure,
  };
}

export default command({
  details: [
    "Each arm is a graph. It is replayed on each case with no network but the model, and its files are graded with tests that it never saw. Later arms are compared with the first.",
    "A graph gets the issue in its parameter `task` or `issue`, or else in its entry's task, and the test command in `test`. A gate takes its first choice unless --param answers it.",
    "Results are kept: the same command goes on after any interruption, and a larger --probe or --reps pays only for what is new.",
  ],
  args: {
    graph: { completes: "graphs", description: "The first arm: a graph's file, or a name from `tangle graph list`" },
    dataset: {
      completes: "folders",
      description: `A dataset's folder; by default the built-in ${SHIPPED_DATASET}`,
      optional: true,
    },
  },
  flags: {
    arm: {
      type: "string",
      value: "graph",
      repeatable: true,
      completes: "graphs",
      description: "Another arm, interleaved",
    },
    split: {
      type: "enum",
      value: "split",
      options: SPLITS,
      default: "train",
      description: "The cases to use; test needs --unseal",
    },
    unseal: {
      type: "string",
      value: "reason",
      format: { pattern: /\S/, expected: "a reason" },
      description: "Read the sealed test split, logging why",
    },
    probe: { ...COUNT, description: "Stop after the first n cases" },
    reps: { ...COUNT, default: 1, description: "Reps of every case for each arm" },
    seat: {
      type: "string",
      value: "seat",
      repeatable: true,
      description: "A harness/model@effort; each replay takes one, in turn",
    },
    param: {
      ...PARAM_FLAG,
      description: "Set a parameter of the arms that have it, or answer a gate with gate.<id>=<choice>",
    },
    concurrency: {
      ...COUNT,
      max: 64,
      conflicts: ["maxTokens", "maxSpendUsd"],
      description: "Replays at a time; by default 2 or one for each seat, and 1 under a cap",
    },
    ...BUDGET_FLAGS,
    fresh: { type: "boolean", description: "Forget the kept results and measure again" },
    report: REPORT,
    ...BENCH_FLAGS,
  },
  examples: [
    "tangle graph improve ~/a.graph.yaml",
    "tangle graph improve implement-review --arm best-of-n --probe 2 --seat codex",
    'tangle graph improve a.yaml ./cases --arm b.yaml --split test --unseal "Final comparison" --report arms.html',
  ],
  check({ flags: { split, unseal, seat } }) {
    seat.forEach(parseSeat);
    if (split === "test" && !unseal)
      throw usageError("The test split is sealed", {
        nextStep: "Tune on train. To read test, add --unseal <reason>, which is logged.",
      });
    if (split !== "test" && unseal) throw usageError("--unseal goes with --split test");
  },
  async run({ args, flags, ...context }) {
    const { split, unseal, reps, fresh } = flags;
    checkReportPaths(flags.report);
    const { params, answers } = splitParams(flags.param);
    const seats = flags.seat.map(parseSeat);
    const arms = await findArms([args.graph, ...flags.arm], params);
    const dataset = await openDataset(args.dataset ?? SHIPPED_DATASET);
    const bench = benchOf(flags, context);
    const previews = await previewArms(arms, dataset, context.signal);
    for (const note of reviewArms(previews, answers)) status.info(note);
    // Whatever changes what an arm would do makes it another measurement.
    const identity = [previews.map(({ arm, plan }) => [arm.id, arm.params, plan.graph]), answers, seats, bench.machine];
    const id = `imp_${digestOf([dataset.unsealLog, split, identity])}`;
    using spinner = createSpinner();
    const stage: Stage = {
      ...{ ...bench, id, answers },
      seatsFor: (plan, options) =>
        seatsFor(bench.client, { ...plan, runtime: bench.machine.runtime }, options, context),
      onProgress: ({ event, data }) => spinner.trail(event === "progress" ? data.message : data.text),
    };
    for (const { plan } of previews)
      for (const seat of seats.length > 0 ? seats : [undefined]) await stage.seatsFor(plan, { seat });

    if (unseal)
      logUnsealing(
        dataset,
        unseal,
        arms.map((arm) => arm.id),
      );
    const about = { dataset: dataset.name, split, unsealed: await readUnsealings(dataset) };
    const cases = await readCases(dataset, split, flags.probe);
    if (cases.length === 0) throw new TangleError("FILE_INVALID", `${dataset.name} has no cases in ${split}/`);
    if (cases.length * arms.length * reps > MAX_EXECUTIONS)
      throw new TangleError("LIMIT_EXCEEDED", "A measurement may have at most 100,000 replays");
    const design = { arms, cases, reps, seats };
    const replays = schedule(design);
    const cap = budgetOf(flags);
    let done = 0;
    const measured = await measure(stage, {
      ...{ replays, cap, fresh, concurrency: cap ? 1 : (flags.concurrency ?? Math.max(2, seats.length)) },
      onStart(due) {
        done = replays.length - due;
        const size = `${plural(cases.length, "case")} × ${plural(arms.length, "arm")} × ${plural(reps, "rep")}`;
        status.info(
          `${dataset.name}, ${split} split: ${size}${done > 0 ? `; ${done} kept from before (--fresh forgets them)` : ""}`,
        );
        spinner.show("Replaying");
      },
      onResult(result) {
        const line = `${++done}/${replays.length} ${executionLabel(result, design)} ${result.status}`;
        status[result.success ? "success" : result.status === "failed" ? "fail" : "warn"](line);
      },
    });
    const document = documentOf(id, design, measured, about);
    const folder = evidenceFolder(id);
    await writeReportsFrom(document, flags.report, {
      patch: ({ changes }) => keptPatch(folder, changes?.id ?? ""),
      transcript: ({ changes }) => keptTranscript(folder, changes?.id ?? ""),
    });
    return outcomeOf(document, measured.fault);
  },
});
