// The user's check of an agent's work: which versions of it are run, and what is reported of them.

import type { Subject, Verification, VerifyChanges } from "../../api/verification.ts";
import { clip } from "../../base/format.ts";
import { testId } from "../../channel/test-results.ts";
import { identifyDiff } from "../../workspace/changes/identify.ts";
import { patchOf } from "../../workspace/changes/store.ts";
import type { Versions } from "../../workspace/protect/protect.ts";
import type { SandboxContext } from "../engine.ts";
import type { CheckRun } from "../store/store.ts";
import type { SandboxTemplate } from "../store/templates.ts";
import { baselineOf, withUnsteadyTests } from "./baseline.ts";
import type { Check, Commits } from "./check.ts";
import { failingIn, named, skippedUnseen, testChanges } from "./compare.ts";
import { hasHiddenTests, judgeHidden, versionsFor } from "./hidden.ts";
import { runCheck } from "./run-check.ts";
import { decide, failedVerdict, faultOf, type Trial, trialOf, type Verdict } from "./verdict.ts";

const MAX_PATCH_CHARACTERS = 16_000;

interface Options {
  /** What the agent was asked. With it, a check that cannot start is thrown as a set-up error. */
  task?: string;
  show?(text: string): void;
}

async function subjectOf({ template, request }: Check, work: Commits): Promise<Subject> {
  const { snapshot, setup, services, runtime, environment, resources } = template;
  const { mode, allowHosts } = template.network;
  const { command, timeoutMs, protect, protectDefaults, allowEmpty, acceptTests } = request;
  const { commit, prefix = "" } = snapshot.origin ?? {};
  return {
    source: { commit, prefix, workdir: snapshot.workdir, uncommitted: snapshot.uncommitted ?? false },
    diff: await identifyDiff(snapshot, work),
    check: { command, timeoutMs, protect, protectDefaults, allowEmpty, acceptTests },
    sandbox: { setup, services, runtime, environment, network: { mode, allowHosts }, resources },
  };
}

async function changesToTests({ template }: Check, { originals, own }: Versions): Promise<string> {
  let patch = Buffer.of();
  for await (const bytes of patchOf(template.snapshot, { base: originals, result: own })) {
    patch = Buffer.concat([patch, bytes]);
    if (patch.length > MAX_PATCH_CHARACTERS) break;
  }
  return clip(patch.toString(), MAX_PATCH_CHARACTERS);
}

/** A baseline that stopped early never reached some of the source's tests, and a rewritten test has not been fixed. */
function leaveOutOriginals({ comparison }: Trial, originals: Trial, baseline: CheckRun): void {
  const unreached = new Set(baseline.exitCode && baseline.tests.length > 0 ? originals.tests.map(testId) : []);
  const failing = new Set(failingIn(originals.comparison).map(testId));
  comparison.added = comparison.added.filter((test) => !unreached.has(testId(test)));
  comparison.fixed = comparison.fixed.filter((test) => !failing.has(testId(test)));
}

/** What the agent's tests did on the original code. Nothing if that run cannot tell them from the source's own. */
function judgeNewTests(baseline: CheckRun, own: Trial, onOriginal: Trial): Verification["newTests"] {
  const passing = new Set(onOriginal.tests.filter(({ status }) => status === "passed").map(testId));
  const { added } = own.comparison;
  const passingOnOriginal = named(added.filter((test) => passing.has(testId(test))));
  const hasFailed = Boolean(faultOf(onOriginal));
  if (added.length === 0 && (baseline.exitCode !== 0 || skippedUnseen(baseline.tests, own.tests).length > 0))
    return undefined;
  if (added.length === 0) return { failOnOriginal: hasFailed, passingOnOriginal };
  const someDidNotPass = passingOnOriginal.count < added.length;
  return someDidNotPass && !hasFailed ? undefined : { failOnOriginal: someDidNotPass, passingOnOriginal };
}

/**
 * Runs the check on the untouched source and on exactly what the user would apply. Where the agent touched the tests, it
 * also runs the source's tests on the agent's code, and the agent's tests on the source's code.
 */
export async function verifyChanges(
  context: SandboxContext,
  template: SandboxTemplate,
  work: Commits,
  request: VerifyChanges,
  { task, show }: Options = {},
): Promise<Verification> {
  const check = { template, request };
  const askedAt = performance.now();
  let baseline = await baselineOf(context, check, work.base, task);
  const waitedMs = Math.round(performance.now() - askedAt);
  const [subject, versions] = await Promise.all([subjectOf(check, work), versionsFor(check, work, baseline)]);
  const run = async (commit: string): Promise<Trial> => trialOf(baseline, await runCheck(context, check, commit, show));
  const found: Partial<Verification> = {};

  async function runOriginals(): Promise<Trial> {
    let trial = await run(versions.originals);
    if (trial.comparison.missing.length > 0 && trial.comparison.added.length > 0) {
      baseline = await withUnsteadyTests(context, check, work.base, baseline);
      trial = trialOf(baseline, trial);
    }
    const skipped = skippedUnseen(baseline.tests, trial.tests);
    const isByTheCode = trial.comparison.skipped.length === 0 && skipped.length > 0 && (await versions.addsSkips());
    if (isByTheCode) trial.comparison.skipped = skipped;
    return trial;
  }

  async function judge(): Promise<Verdict> {
    if (subject.diff.files === 0 && !request.allowEmpty) {
      const reason = "proves nothing, as no files were changed";
      return { shown: trialOf(baseline, baseline), failure: { code: "NO_CHANGES", reason } };
    }
    const originals = await runOriginals();
    if (originals.setupFailure) return failedVerdict(originals);
    if (hasHiddenTests(request)) return judgeHidden(request, baseline, originals);
    // A check that hangs is not waited for twice.
    const isAll = versions.own === versions.originals || originals.exitCode === null;
    if (!isAll) show?.("Checking again, with the tests as the agent left them\n");
    const own = isAll ? originals : await run(versions.own);
    const verdict = decide(baseline, originals, own, versions);
    if (verdict.failure && verdict.failure.code !== "TESTS_CHANGED") return verdict;
    leaveOutOriginals(own, originals, baseline);
    if (verdict.failure) {
      const failingOriginals = named(failingIn(originals.comparison));
      found.testsChanged = { patch: await changesToTests(check, versions), failingOriginals };
    }
    if (versions.testsOnly) {
      show?.("Running the agent's tests on the original code\n");
      found.newTests = judgeNewTests(baseline, own, await run(versions.testsOnly));
    }
    return request.acceptTests ? { shown: own } : verdict;
  }

  const { shown, failure } = await judge();
  const { comparison, tests, unsteady, ...ending } = shown;
  const isCounted = baseline.tests.length + tests.length > 0;
  const isAccepted = request.acceptTests ? versions.onlyTestsChanged : isCounted && versions.onlyAddsToTests;
  return {
    command: request.command,
    passed: !failure,
    ...ending,
    protectedChanged: versions.protectedChanged,
    protectedAccepted: (!failure && versions.protectedChanged.length > 0 && isAccepted) || undefined,
    failure,
    evidence: isCounted ? "tests" : "exit-code",
    baseline: { exitCode: baseline.exitCode, waitedMs },
    tests: isCounted ? testChanges(baseline.tests, tests, comparison) : undefined,
    ...found,
    // A receipt could not repeat a check whose tests it lacks.
    subject: request.testPatch ? undefined : subject,
  };
}
