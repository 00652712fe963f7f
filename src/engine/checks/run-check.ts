// One run of a check, on one commit, in a sandbox that no agent touched.

import * as v from "valibot";
import { TangleError } from "../../base/errors.ts";
import { formsOf, maskForms } from "../../base/mask.ts";
import { DEFAULTS } from "../../base/names.ts";
import { Reporters, type TestResult, TestResults } from "../../channel/test-results.ts";
import { withDeadline } from "../deadline.ts";
import type { SandboxContext } from "../engine.ts";
import { restoreWorkspace } from "../sandboxes/capture.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Script } from "../sandboxes/output.ts";
import { startServices } from "../sandboxes/services.ts";
import type { CheckRun } from "../store/store.ts";
import type { Check } from "./check.ts";
import { withTestPatch } from "./hidden.ts";
import { planRerun, rerunSetup, staleBuild } from "./setup-again.ts";
import { strictScript } from "./strict-script.ts";

/** How much of a check's output is searched for TAP and JUnit. */
const MAX_SEARCHED_BYTES = 32 * 1024 * 1024;
const MAX_RESULTS_BYTES = 128 * 1024 * 1024;
/** What a runner says of an option that it does not take. */
const REFUSES_OPTION =
  /unrecognized (arguments|option)|unknown (option|flag)|invalid (argument|option)|not allowed in/i;
const OUR_REPORT_LINE = /^.*generated xml file: .*PYTEST_CURRENT_TEST.*\n/gm;
const REPORTER_OPTION = /junitxml|outputFile|reporter|node-hook|-test\.v/;

type Show = (text: string) => void;

/** Null if it timed out. */
async function runScript({ request }: Check, run: (signal: AbortSignal) => Promise<number>, signal: AbortSignal) {
  const timeout = new TangleError("VERIFY_TIMEOUT", "The check timed out");
  try {
    return await withDeadline(signal, request.timeoutMs ?? DEFAULTS.verifyTimeoutMs, timeout, run);
  } catch (error) {
    if (error === timeout) return null;
    throw error;
  }
}

function runWithReporters(check: Check, guest: Guest, show: Show, signal: AbortSignal): Promise<CheckRun> {
  return guest.ask({ op: "watch-tests", env: guest.env }, signal, async (stream) => {
    const { env, outputFile } = v.parse(Reporters, await stream.message());
    // The check's own options for pytest go after ours, and not in their place.
    const command = check.request.command.replace(/(?<=^|[\s;(&])PYTEST_ADDOPTS=/g, '$&"$$PYTEST_ADDOPTS "');
    const script = new Script(strictScript(command, outputFile), show);
    let sentBytes = 0;
    async function onStdout(bytes: Uint8Array): Promise<void> {
      sentBytes += bytes.length;
      if (sentBytes <= MAX_SEARCHED_BYTES) await stream.write(bytes);
    }
    const startedAt = performance.now();
    const exitCode = await runScript(check, (cut) => script.run(guest, cut, { env, onStdout }), signal);
    const durationMs = Math.round(performance.now() - startedAt);
    stream.end();
    const results = await stream.collect(MAX_RESULTS_BYTES);
    if (!results) throw new TangleError("LIMIT_EXCEEDED", "The check's list of tests is over 128 MiB");
    const tests: TestResult[] = v.parse(
      TestResults,
      JSON.parse(maskForms(results.toString(), formsOf(Object.values(guest.secrets)))),
    );
    return { exitCode, durationMs, output: script.output.replace(OUR_REPORT_LINE, ""), tests };
  });
}

async function runPlain(check: Check, guest: Guest, show: Show, signal: AbortSignal): Promise<CheckRun> {
  const script = new Script(strictScript(check.request.command), show);
  const startedAt = performance.now();
  const exitCode = await runScript(check, (cut) => script.run(guest, cut), signal);
  return { exitCode, durationMs: Math.round(performance.now() - startedAt), output: script.output, tests: [] };
}

const refusedReporter = ({ exitCode, output }: CheckRun): boolean =>
  Boolean(exitCode) && output.split("\n").some((line) => REFUSES_OPTION.test(line) && REPORTER_OPTION.test(line));

/** A check that fails is a result. Anything that stops it from running is thrown. */
export async function runCheck(
  { pool, caller, signal }: SandboxContext,
  asked: Check,
  work: string,
  show: Show = () => {},
): Promise<CheckRun> {
  const [check, commit] = await withTestPatch(asked, work);
  const { template, request } = check;
  const rerun = await planRerun(template, commit);
  const remove = rerun ? staleBuild(template) : [];
  return pool.useTemporary(template, caller, async (guest) => {
    // A check finds everything committed, as `git diff --exit-code` after a generator expects.
    const { base, uncommitted } = template.snapshot;
    if (commit !== base || uncommitted) await restoreWorkspace(guest, { template }, { commit, remove }, signal);
    if (rerun) {
      show(`Set-up runs again because ${rerun.reason}: ${rerun.command}\n`);
      const [setup, startedAt] = [new Script(rerun.command, show), performance.now()];
      const { exitCode, message } = (await rerunSetup(guest, setup, rerun, template, signal)) ?? {};
      const durationMs = Math.round(performance.now() - startedAt);
      if (exitCode) return { exitCode, durationMs, output: setup.output, tests: [], setupFailure: message };
    }
    if (request.overlay) {
      const tar = new Blob([Buffer.from(request.overlay, "base64")]).stream();
      await guest.feed({ op: "unpack", into: "workspace" }, tar, signal);
    }
    const unstarted = await startServices(guest, template, signal);
    if (unstarted && work === base) throw unstarted;
    if (unstarted)
      return {
        exitCode: 1,
        durationMs: 0,
        output: unstarted.advice.cause ?? "",
        tests: [],
        setupFailure: unstarted.message,
      };
    const run = await runWithReporters(check, guest, show, signal);
    // A runner that is too old for our reporter, or has turned it off, can still give an exit code.
    return refusedReporter(run) ? runPlain(check, guest, show, signal) : run;
  });
}
