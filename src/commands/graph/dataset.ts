import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { shellQuote } from "../../base/shell.ts";
import { command, type Outcome } from "../../cli/command.ts";
import { errorDocument } from "../../cli/errors.ts";
import { columns, fields, formatCount, paragraphs, truncate } from "../../cli/format.ts";
import { usageError } from "../../cli/parse-flags.ts";
import { createSpinner, status } from "../../cli/progress.ts";
import { oneLine, sanitise } from "../../cli/sanitise.ts";
import { STDOUT, type Style, styleFor } from "../../cli/terminal.ts";
import { resolveUserPath } from "../../formats/user-file.ts";
import { digestOf } from "../../graph/measurement.ts";
import { MILLISECONDS } from "../shared/flags.ts";
import { SOURCE_FLAGS } from "../shared/source.ts";
import {
  type CaseRunner,
  checkDataset,
  type Finding,
  MACHINE_FLAGS,
  machineOf,
  takeOver,
} from "./shared/dataset/check.ts";
import { mine } from "./shared/dataset/mine.ts";
import { openDataset } from "./shared/dataset/read.ts";

const COMMAND = {
  type: "string",
  value: "cmd",
  needs: "from",
  format: { pattern: /\S/, expected: "a command" },
} as const;

export function findingLine({ id, subject, split, flaw }: Finding): string {
  const name = subject ? `${id} ${truncate(oneLine(subject), 50)}` : id;
  return oneLine(`${name}: ${flaw?.reason ?? split}`);
}

/** How many fell to each reason, with the output of the first that has any. */
export function datasetSummary(dir: string, cases: Finding[], dropped: Finding[], { dim, cyan }: Style): string {
  const byReason = [...Map.groupBy(dropped, ({ flaw }) => flaw?.reason ?? "")];
  const examples = byReason.flatMap(([, [first]]) =>
    first?.flaw?.output ? `${findingLine(first)}\n${dim(sanitise(first.flaw.output))}` : [],
  );
  const reasons = columns(byReason.map(([reason, { length }]) => [`  ${formatCount(length)}`, reason]));
  const splits = [...Map.groupBy(cases, ({ split }) => split)].map(([split, { length }]) => `${length} ${split}`);
  const figures = {
    Cases: splits.join(", ") || "none",
    Measure: cases.length > 0 ? cyan(oneLine(`tangle graph improve implement-review ${shellQuote(dir)}`)) : undefined,
  };
  return paragraphs([...examples, dropped.length > 0 && `Not usable:\n${reasons}`, fields(figures, dim)]);
}

function outcomeOf(dir: string, findings: Finding[], isCheck: boolean): Outcome {
  const [cases, dropped] = [findings.filter(({ flaw }) => !flaw), findings.filter(({ flaw }) => flaw)];
  let failure: TangleError | undefined;
  if (isCheck && dropped.length > 0)
    failure = new TangleError("VERIFY_FAILED", `${plural(dropped.length, "case")} cannot be used to measure`);
  else if (cases.length === 0) {
    const nextStep = isCheck ? undefined : "Check --test, or look further back with --limit.";
    failure = new TangleError("VERIFY_FAILED", "There are no cases", { nextStep });
  }
  const data = { ...(failure ? errorDocument(failure) : { ok: true }), dataset: dir, cases, dropped };
  return { data, text: datasetSummary(dir, cases, dropped, styleFor(STDOUT)), failure };
}

export default command({
  details: [
    "A commit becomes a case if the tests that it changed fail before it and pass after. Its message is the issue, so edit each issue.md that gives the fix away. Your repository is only read, and its tests run in sandboxes.",
    "In --test, {tests} stands for the test files that the commit changed.",
  ],
  args: { dir: { completes: "folders", description: "The dataset's folder. With --check, also js-issues" } },
  flags: {
    from: { type: "string", value: "repo", needs: "test", description: "Mine the history of this repository" },
    test: { ...COMMAND, description: "The command that runs its tests" },
    ref: { type: "string", value: "ref", default: "HEAD", needs: "from", description: "The newest commit to look at" },
    limit: {
      type: "integer",
      value: "n",
      min: 1,
      max: 100_000,
      default: 50,
      needs: "from",
      description: "How many commits to look at",
    },
    setup: { ...COMMAND, description: SOURCE_FLAGS.setup.description },
    timeout: { ...MILLISECONDS, needs: "from", description: "How long the tests may take" },
    check: {
      type: "boolean",
      conflicts: ["from"],
      description: "Check that every case fails on its base and passes with its fix",
    },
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
    const findings: Finding[] = [];
    for await (const finding of found) {
      findings.push(finding);
      status[finding.flaw ? "info" : "success"](findingLine(finding));
    }
    return outcomeOf(args.dir, findings, flags.check);
  },
});
