import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { shellQuote } from "../../base/shell.ts";
import { command } from "../../cli/command.ts";
import { errorDocument } from "../../cli/errors.ts";
import { flag, usageError } from "../../cli/flags.ts";
import { fields, paragraphs } from "../../cli/format.ts";
import { createSpinner, status } from "../../cli/progress.ts";
import { oneLine } from "../../cli/sanitise.ts";
import type { Style } from "../../cli/terminal.ts";
import { resolveUserPath } from "../../formats/user-file.ts";
import { digestOf } from "../../graph/measurement.ts";
import { MILLISECONDS } from "../shared/flags.ts";
import { type Finding, findingLine, tallyFlaws } from "../shared/passed-over.ts";
import { SOURCE_FLAGS } from "../shared/source.ts";
import { type CaseRunner, checkDataset, MACHINE_FLAGS, machineOf, takeOver } from "./shared/dataset/check.ts";
import { mine } from "./shared/dataset/mine.ts";
import { openDataset } from "./shared/dataset/read.ts";

function datasetSummary(dir: string, cases: Finding[], dropped: Finding[], { dim, cyan }: Style): string {
  const { reasons, examples } = tallyFlaws(dropped, dim);
  const splits = [...Map.groupBy(cases, ({ split }) => split)].map(([split, { length }]) => `${length} ${split}`);
  const figures = {
    Cases: splits.join(", ") || "none",
    Measure: cases.length > 0 ? cyan(oneLine(`tangle graph improve implement-review ${shellQuote(dir)}`)) : undefined,
  };
  return paragraphs([...examples, dropped.length > 0 && `Not usable:\n${reasons}`, fields(figures, dim)]);
}

function failureOf(cases: Finding[], dropped: Finding[], isCheck: boolean): TangleError | undefined {
  if (isCheck && dropped.length > 0)
    return new TangleError("VERIFY_FAILED", `${plural(dropped.length, "case")} cannot be used to measure`);
  const nextStep = isCheck ? undefined : "Check --test, or look further back with --limit.";
  return cases.length === 0 ? new TangleError("VERIFY_FAILED", "There are no cases", { nextStep }) : undefined;
}

export default command({
  details: [
    "A commit becomes a case if the tests that it changed fail before it and pass after. Its message is the issue, so edit each issue.md that gives the fix away. Your repository is only read, and its tests run in sandboxes.",
    "In --test, {tests} stands for the test files that the commit changed.",
  ],
  args: { dir: { completes: "folders", description: "The dataset's folder. With --check, also js-issues" } },
  flags: {
    from: flag.string("repo", "Mine the history of this repository", { needs: "test" }),
    test: flag.string("cmd", "The command that runs its tests", { needs: "from" }),
    ref: flag.string("ref", "The newest commit to look at", { default: "HEAD", needs: "from" }),
    limit: flag.integer("n", [1, 100_000], "How many commits to look at", { default: 50, needs: "from" }),
    setup: flag.string("cmd", SOURCE_FLAGS.setup.description, { needs: "from" }),
    timeout: { ...MILLISECONDS, needs: "from", description: "How long the tests may take" },
    check: flag.boolean("Check that every case fails on its base and passes with its fix", { conflicts: ["from"] }),
    ...MACHINE_FLAGS,
  },
  examples: [
    'tangle graph dataset ~/cases --from . --test "npm test"',
    'tangle graph dataset ~/cases --from . --test "pytest {tests}" --limit 200',
    "tangle graph dataset js-issues --check",
  ],
  check({ flags }) {
    if (!flags.from && !flags.check) throw usageError("Give --from and --test to mine cases, or --check to check them");
  },
  async run({ args, flags, ...context }) {
    const { from, test = "", ref, limit, setup, timeout: timeoutMs } = flags;
    const folder = resolveUserPath(args.dir);
    using spinner = createSpinner();
    const runner: CaseRunner = {
      ...machineOf(flags, context),
      id: `dataset_${digestOf(folder)}`,
      onProgress: ({ event, data }) => spinner.trail(event === "progress" ? data.message : data.text),
    };
    const found = from
      ? mine(runner, { folder, from: resolveUserPath(from), ref, limit, settings: { test, setup, timeoutMs } })
      : checkDataset(runner, await openDataset(args.dir));
    using _lock = await takeOver(runner);
    spinner.show("Running tests");
    const [cases, dropped]: [Finding[], Finding[]] = [[], []];
    for await (const finding of found) {
      (finding.flaw ? dropped : cases).push(finding);
      status[finding.flaw ? "info" : "success"](findingLine(finding));
    }
    const failure = failureOf(cases, dropped, flags.check);
    const data = { ...(failure ? errorDocument(failure) : { ok: true }), dataset: args.dir, cases, dropped };
    return { data, text: datasetSummary(args.dir, cases, dropped, context.style), failure };
  },
});
