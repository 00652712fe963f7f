import { MAX_EXECUTIONS } from "../../api/batch/names.ts";
import type { BatchDocument } from "../../api/batch/result.ts";
import { executionLabel } from "../../api/batch/wording.ts";
import type { Run } from "../../api/run.ts";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { command } from "../../cli/command.ts";
import { errorDocument } from "../../cli/errors.ts";
import { type FlagValues, flag, usageError } from "../../cli/flags.ts";
import { createSpinner, status, warnOnce } from "../../cli/progress.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { type Client, withSignal } from "../../client/client.ts";
import { getRun, type RunWatcher, resumeRun, startRun } from "../../client/runs.ts";
import { agentsOf } from "../../formats/graph/graph.ts";
import { parseSeat } from "../../formats/graph/seat.ts";
import { digestOf, type MeasurementEvent, type MeasurementSpec } from "../../graph/measurement.ts";
import { checkReportPaths, REPORT, writeReportsFrom } from "../shared/batch-report.ts";
import { BUDGET_FLAGS, budgetOf } from "../shared/flags.ts";
import { detachedOutcome, failureOf, LAUNCH_FLAGS, launchOf } from "../shared/run.ts";
import { findArms, planFor, previewArms, reviewArms } from "./shared/arms.ts";
import { MACHINE_FLAGS, machineOf } from "./shared/dataset/check.ts";
import {
  logUnsealing,
  openDataset,
  readCases,
  readUnsealings,
  SHIPPED_DATASET,
  SPLITS,
} from "./shared/dataset/read.ts";
import { PARAM_FLAG, splitParams } from "./shared/library.ts";
import { evidenceFolder, keptPatch, keptTranscript, measurementSummary } from "./shared/measurement-view.ts";
import { seatsFor } from "./shared/seats.ts";

/** Starts the measurement, or goes on with the one of that id. */
async function measure(client: Client, spec: MeasurementSpec, flags: FlagValues<typeof LAUNCH_FLAGS>): Promise<Run> {
  const launch = await launchOf(client, flags);
  const { id, arms, cases, reps, about } = spec;
  const total = arms.length * cases.length * reps;
  let done = 0;
  using spinner = createSpinner();
  const watcher: RunWatcher<MeasurementEvent> = {
    onEvent({ event, data }) {
      if (event === "progress" || event === "output") spinner.trail(event === "progress" ? data.message : data.text);
      else if (event === "warning") warnOnce(data.message);
      else if (event === "due") {
        done = total - data.count;
        const size = `${plural(cases.length, "case")} × ${plural(arms.length, "arm")} × ${plural(reps, "rep")}`;
        const kept = done > 0 ? `; ${done} kept from before (--fresh forgets them)` : "";
        status.info(`${about.dataset}, ${about.split} split: ${size}${kept}`);
        spinner.show("Replaying");
      } else if (event === "played") {
        const { result } = data;
        const line = `${++done}/${total} ${executionLabel(result, spec)} ${result.status}`;
        status[result.success ? "success" : result.status === "failed" ? "fail" : "warn"](line);
      }
    },
  };
  const earlier = await getRun(client, id).catch((thrown) => {
    if (TangleError.from(thrown).code !== "NOT_FOUND") throw thrown;
  });
  if (!earlier) return startRun(client, { kind: "measurement", spec, ...launch }, watcher);
  if (launch.name && launch.name !== earlier.name)
    throw usageError("--name cannot be used here", { cause: `this measurement is run ${id}, which keeps its name` });
  return resumeRun(client, id, { input: spec, detach: launch.detach, follow: launch.follow }, watcher);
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
    arm: flag.string("graph", "Another arm, interleaved", { repeatable: true, completes: "graphs" }),
    split: flag.enum("split", SPLITS, "The cases to use; test needs --unseal", { default: "train" }),
    unseal: flag.string("reason", "Read the sealed test split, logging why"),
    probe: flag.integer("n", [1, MAX_EXECUTIONS], "Stop after the first n cases"),
    reps: flag.integer("n", [1, MAX_EXECUTIONS], "Reps of every case for each arm", { default: 1 }),
    seat: flag.string("seat", "A harness/model@effort; each replay takes one, in turn", { repeatable: true }),
    param: {
      ...PARAM_FLAG,
      description: "Set a parameter of the arms that have it, or answer a gate with gate.<id>=<choice>",
    },
    concurrency: flag.integer("n", [1, 64], "Replays at a time; by default 2 or one for each seat, and 1 under a cap", {
      conflicts: ["maxTokens", "maxSpendUsd"],
    }),
    ...BUDGET_FLAGS,
    fresh: flag.boolean("Forget the kept results and measure again"),
    report: REPORT,
    ...MACHINE_FLAGS,
    detach: { ...LAUNCH_FLAGS.detach, conflicts: ["report"] },
    name: LAUNCH_FLAGS.name,
  },
  examples: [
    "tangle graph improve ~/a.graph.yaml",
    "tangle graph improve implement-review --arm best-of-n --probe 2 --seat codex",
    'tangle graph improve a.yaml ./cases --arm b.yaml --split test --unseal "Final comparison" --report arms.html',
  ],
  check({ flags: { split, unseal, seat } }) {
    seat.forEach(parseSeat);
    const nextStep = "Tune on train. To read test, add --unseal <reason>, which is logged.";
    if (split === "test" && !unseal) throw usageError("The test split is sealed", { nextStep });
    if (split !== "test" && unseal) throw usageError("--unseal goes with --split test");
  },
  async run({ args, flags, ...context }) {
    const { split, unseal, reps, fresh } = flags;
    checkReportPaths(flags.report);
    const { params, answers } = splitParams(flags.param);
    const seats = flags.seat.map(parseSeat);
    const arms = await findArms([args.graph, ...flags.arm], params);
    const dataset = await openDataset(args.dataset ?? SHIPPED_DATASET);
    const { client, machine } = machineOf(flags, context);
    const previews = await previewArms(arms, dataset, context.signal);
    for (const note of reviewArms(previews, answers)) status.info(note);
    // Whatever changes what an arm would do makes it another measurement.
    const identity = [previews.map(({ arm, graph }) => [arm.id, arm.params, graph]), answers, seats, machine];
    const id = `imp_${digestOf([dataset.unsealLog, split, identity])}`;
    for (const { graph } of previews)
      for (const seat of seats.length > 0 ? seats : [undefined])
        await seatsFor(client, agentsOf(graph), { seat, runtime: machine.runtime }, context.globals);

    const armIds = arms.map((arm) => arm.id);
    if (unseal) logUnsealing(dataset, unseal, armIds);
    const about = { dataset: dataset.name, split, unsealed: await readUnsealings(dataset) };
    const cases = await readCases(dataset, split, flags.probe);
    if (cases.length === 0) throw new TangleError("FILE_INVALID", `${dataset.name} has no cases in ${split}/`);
    if (cases.length * arms.length * reps > MAX_EXECUTIONS)
      throw new TangleError("LIMIT_EXCEEDED", "A measurement may have at most 100,000 replays");
    const planned: MeasurementSpec["arms"] = [];
    for (const arm of arms)
      planned.push({ id: arm.id, plans: await Array.fromAsync(cases, (one) => planFor(arm, one, context.signal)) });
    const cap = budgetOf(flags);
    const concurrency = cap ? 1 : (flags.concurrency ?? Math.max(2, seats.length));
    const spec = { id, arms: planned, cases, reps, seats, answers, machine, concurrency, cap, fresh, about };
    const run = await measure(client, spec, flags);
    if (flags.detach) return detachedOutcome(run);
    // What finished is reported after Ctrl-C too.
    const { report } = await getRun<BatchDocument>(withSignal(client, undefined), id, { report: true });
    const document = report as BatchDocument;
    const folder = evidenceFolder(id);
    await writeReportsFrom(document, flags.report, {
      patch: ({ changes }) => keptPatch(folder, changes?.id ?? ""),
      transcript: ({ changes }) => keptTranscript(folder, changes?.id ?? ""),
    });
    const failure = failureOf(run);
    const data = {
      ...(failure ? errorDocument(failure) : { ok: true }),
      ...document,
      runId: id,
      evidenceFolder: folder,
    };
    return { data, text: measurementSummary(document, context.style, oneLine(folder)) || undefined, failure };
  },
});
