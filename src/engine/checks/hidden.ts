// Grading work with tests that its author never saw.
import { posix } from "node:path";
import type { VerifyChanges } from "../../api/verification.ts";
import { TangleError } from "../../base/errors.ts";
import { editedCommit } from "../../workspace/changes/edit.ts";
import { editsOfPatch } from "../../workspace/changes/from-patch.ts";
import { diffTrees } from "../../workspace/git/objects.ts";
import { fillTestsSlot } from "../../workspace/protect/hidden-tests.ts";
import { type Versions, versionsToCheck } from "../../workspace/protect/protect.ts";
import { isTestFile } from "../../workspace/tree/test-files.ts";
import type { CheckRun } from "../store/store.ts";
import type { Check, Commits } from "./check.ts";
import { findsNoNamedTest, namedTestsFault, namesTests } from "./named-tests.ts";
import { failedVerdict, faultOf, type Trial, type Verdict } from "./verdict.ts";

export const hasHiddenTests = (request: VerifyChanges | undefined): boolean =>
  Boolean(request && (request.overlay || request.testPatch || namesTests(request)));

/** The commit with the hidden tests in place of whatever it has at their paths, and the check that runs them. */
export async function withTestPatch(check: Check, commit: string): Promise<[Check, string]> {
  const { template, request } = check;
  if (!request.testPatch) return [check, commit];
  const { snapshot } = template;
  const edits = await editsOfPatch(snapshot, request.testPatch, "The test patch");
  // pytest's names say which other files have tests that count.
  const named = [...(request.failToPass ?? []), ...(request.passToPass ?? [])].flatMap(
    (name) => /^\S+\.py(?=::)/.exec(name) ?? [],
  );
  const patched = [...edits].flatMap(([path, version]) => (version ? path : []));
  const paths = [...new Set([...patched, ...named])].map((path) => posix.relative(snapshot.workdir ?? "", path));
  const filled = { ...request, command: fillTestsSlot(request.command, paths) };
  return [{ template, request: filled }, await editedCommit(snapshot, commit, edits, "Add the hidden tests")];
}

/** Beside hidden tests, those that the work adds are left out, as one could end the check early. */
export async function versionsFor(
  { template: { snapshot }, request }: Check,
  work: Commits,
  baseline: CheckRun,
): Promise<Versions> {
  const changed = hasHiddenTests(request) ? await diffTrees({ gitDir: snapshot.store }, work.base, work.result) : [];
  const ownTests = changed.map(({ path }) => path).filter(isTestFile);
  const protect = [
    ...(request.protect ?? []),
    ...ownTests.map((path) => `./${posix.relative(snapshot.workdir ?? "", path)}`),
  ];
  return versionsToCheck(snapshot, work, { ...request, protect, reported: baseline.tests });
}

export function judgeHidden(request: VerifyChanges, baseline: CheckRun, trial: Trial): Verdict {
  const isByName = namesTests(request) && trial.exitCode !== null;
  if (isByName && trial.exitCode === 0 && findsNoNamedTest(request, [baseline, trial])) {
    throw new TangleError(
      "SETUP_FAILED",
      `The check (${request.command}) reports none of the tests that the task names`,
      {
        cause: trial.tests.length === 0 ? "no runner's report could be read" : "it ran others",
        nextStep: "Give a check that runs them, with a runner whose report is read.",
      },
    );
  }
  const fault = isByName ? namedTestsFault(request, baseline, trial) : faultOf(trial);
  return fault ? failedVerdict(trial, fault) : { shown: trial };
}
