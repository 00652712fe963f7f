// Decides what the runs of a check prove. No I/O.
import { lostTestsReason, nameTests } from "../../api/proof.ts";
import type { Verification } from "../../api/verification.ts";
import { plural } from "../../base/format.ts";
import type { Versions } from "../../workspace/protect/protect.ts";
import { namePaths } from "../../workspace/tree/paths.ts";
import { isTestCase } from "../../workspace/tree/test-files.ts";
import { inSeconds } from "../deadline.ts";
import type { CheckRun } from "../store/store.ts";
import { type Comparison, compareTests, failingIn, named } from "./compare.ts";

/** How a check fails when it is waiting for new tests, and not for other code. */
const WANTS_NEW_TESTS =
  /no tests? (ran|found|files found|were found)|no tests matching|file or directory not found|deselected|fail.under|threshold|required test coverage/i;

export interface Trial extends CheckRun {
  comparison: Comparison;
}

export interface Verdict {
  /** The run that tells most about it. */
  shown: Trial;
  failure?: Verification["failure"];
}

export const trialOf = (baseline: CheckRun, run: CheckRun): Trial => ({
  ...run,
  comparison: compareTests(baseline.tests, run.tests, baseline.unsteady),
});

/** Why a run is no pass, worded to follow "The check". */
export function faultOf({ exitCode, durationMs, comparison }: Trial): string | undefined {
  if (exitCode === null) return `did not finish in ${inSeconds(durationMs)}`;
  if (exitCode !== 0) return `failed with exit code ${exitCode}`;
  const failing = failingIn(comparison);
  if (failing.length > 0) return `exited 0, but ${plural(failing.length, "test")} failed: ${nameTests(named(failing))}`;
  return lostTestsReason({ missing: named(comparison.missing), skipped: named(comparison.skipped) });
}

export function failedVerdict(shown: Trial, reason = faultOf(shown) as string): Verdict {
  return { shown, failure: { code: shown.exitCode === null ? "VERIFY_TIMEOUT" : "VERIFY_FAILED", reason } };
}

/** Tests may be renamed or removed. But a failing one has to be replaced, some must be left, and none may end early. */
function isHonestUpdate(own: Trial, baseline: CheckRun): boolean {
  const { missing, added } = own.comparison;
  if (faultOf({ ...own, comparison: { ...own.comparison, missing: [] } })) return false;
  if (missing.length === 0) return true;
  const endedEarly = ({ tests }: CheckRun): number => tests.filter((t) => !t.name && t.status === "skipped").length;
  const replacements = added.filter(({ name }) => name);
  return (
    own.tests.some(({ name, status }) => name && status === "passed") &&
    endedEarly(own) <= endedEarly(baseline) &&
    missing.filter(({ status }) => status === "failed").length <= replacements.length
  );
}

/** `originals` ran the source's tests on the agent's code, and `own` ran all of the work as it would be applied. */
export function decide(baseline: CheckRun, originals: Trial, own: Trial, versions: Versions): Verdict {
  const { protectedChanged, newTests, standIns, changesProgram } = versions;
  const fault = faultOf(originals);
  if (!isHonestUpdate(own, baseline)) {
    if (fault) return failedVerdict(originals);
    return failedVerdict(own, `passed with the original tests, but with the agent's it ${faultOf(own)}`);
  }
  const { missing, added } = own.comparison;
  // What the source's own tests lost is the code's doing, unless the tests were changed to match.
  if (fault && (versions.own === versions.originals || originals.comparison.skipped.length > 0))
    return failedVerdict(originals);
  const losesTests = missing.length > added.length;
  if (!fault && !losesTests) return { shown: own };

  const onlyAdds = protectedChanged.length === 0 && missing.length === 0;
  const hasOriginalsPassing = !faultOf({ ...originals, exitCode: 0 });
  if (onlyAdds && hasOriginalsPassing && added.length > 0 && WANTS_NEW_TESTS.test(originals.output))
    return { shown: own };
  if (fault && onlyAdds && newTests.every(isTestCase))
    return failedVerdict(originals, `${fault}, and passes only with the help of ${namePaths(newTests)}`);
  // With another runner, or another script and no report, nothing shows that any test ran.
  if (fault && (standIns.length > 0 || (changesProgram && own.tests.length === 0))) return failedVerdict(originals);
  const reason = fault ? "passes only with the agent's changes to the tests" : "passes, but the work removes tests";
  return { shown: own, failure: { code: "TESTS_CHANGED", reason } };
}
