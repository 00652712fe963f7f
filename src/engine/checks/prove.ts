// Whether a task can grade anyone: its hidden tests have to fail on its source, and pass with its known solution.
import type { Flaw, Proof, ProveTask } from "../../api/verification.ts";
import { TangleError } from "../../base/errors.ts";
import { testId } from "../../channel/test-results.ts";
import type { Progress } from "../../drivers/driver.ts";
import { solvedWork } from "../../workspace/changes/from-patch.ts";
import type { Context } from "../engine.ts";
import { prepareTemplate } from "../sandboxes/create.ts";
import { isOverLimit } from "../sandboxes/limits.ts";
import { lastLines } from "../sandboxes/output.ts";
import type { CheckRun } from "../store/store.ts";
import { baselineOf } from "./baseline.ts";
import type { Check } from "./check.ts";
import { versionsFor } from "./hidden.ts";
import { runCheck } from "./run-check.ts";
import { faultOf, trialOf } from "./verdict.ts";

const NO_SUCH_COMMAND = 127;

const hasFailed = (run: CheckRun): boolean => run.exitCode !== 0 || run.tests.some(({ status }) => status === "failed");

/** A name that two tests share passes only if both do. */
function passingIn({ tests }: CheckRun): Set<string> {
  const idsOf = (passed: boolean): Set<string> =>
    new Set(tests.filter(({ status }) => (status === "passed") === passed).map(testId));
  return idsOf(true).difference(idsOf(false));
}

function proofOf(befores: [CheckRun, ...CheckRun[]], afters: [CheckRun, ...CheckRun[]]): Proof {
  const [before, after] = [befores[0], afters.at(-1) as CheckRun];
  const passing = afters.map(passingIn).reduce((all, one) => all.intersection(one));
  const passedBefore = befores.map(passingIn);
  const failToPass = [...passing].filter((id) => passedBefore.every((passed) => !passed.has(id)));
  const passToPass = [...passing].filter((id) => passedBefore.every((passed) => passed.has(id)));
  const isClean = afters.every((run) => !faultOf(trialOf(before, run)));
  const hasEnded = afters.every(({ exitCode }) => exitCode !== null);
  const flawed = (reason: string, isBroken?: true): Proof => ({
    flaw: { reason, output: lastLines(after.output), isBroken },
  });
  if (!hasEnded) return flawed("its tests time out with the fix", true);
  if (after.exitCode === NO_SUCH_COMMAND) return flawed("its check cannot start", true);
  if (!isClean && passing.size === 0) return flawed("its tests fail with the fix", true);
  if (isClean ? !befores.every(hasFailed) : failToPass.length === 0) return flawed("the fix makes no test pass");
  return { failToPass, passToPass, ...(!isClean && { onlyNamedTests: true, output: lastLines(after.output) }) };
}

async function prove(
  context: Context,
  { sandbox, check: request, solution, twice }: ProveTask,
  progress: Progress,
): Promise<Proof> {
  const check: Check = { template: await prepareTemplate(context, sandbox, progress), request };
  const { snapshot } = check.template;
  await progress.step("Running its tests without the fix");
  const before = await baselineOf(context, check, snapshot.base, "");
  if (!hasFailed(before)) return { flaw: { reason: "its tests pass without the fix" } };
  const { originals: solved } = await versionsFor(check, await solvedWork(snapshot, solution), before);
  await progress.step("Running its tests with the fix");
  const after = await runCheck(context, check, solved);
  const first = proofOf([before], [after]);
  if (first.flaw || !twice) return first;
  await progress.step("Running both again, to leave out tests that come and go");
  const again = [await runCheck(context, check, snapshot.base), await runCheck(context, check, solved)] as const;
  return proofOf([before, again[0]], [after, again[1]]);
}

function flawFrom(thrown: unknown): Flaw {
  const { code, message, summary: output, advice } = TangleError.from(thrown);
  if (advice.details?.patch)
    return { reason: `its ${advice.details.patch === "The solution" ? "fix" : "test patch"} does not apply`, output };
  if (code === "SETUP_FAILED")
    return {
      reason: message.startsWith("The check") ? "its check cannot start" : "its set-up fails",
      output,
      isBroken: true,
    };
  if (isOverLimit(thrown)) return { reason: "its tests pass a limit", output, isBroken: true };
  throw thrown;
}

/** A fault of the machine's is thrown. */
export const proveTask = (context: Context, request: ProveTask, progress: Progress): Promise<Proof> =>
  prove(context, request, progress).catch((thrown) => ({ flaw: flawFrom(thrown) }));
