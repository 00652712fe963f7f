// One execution of a Harbor task: its work, and then its tests in the same sandbox.
import { createReadStream, statSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { basename, join } from "node:path";
import * as v from "valibot";
import type { HarborTask } from "../../../api/batch/harbor.ts";
import { isControl } from "../../../api/batch/names.ts";
import { checkError } from "../../../api/proof.ts";
import { TangleError } from "../../../base/errors.ts";
import { clip } from "../../../base/format.ts";
import { DEFAULTS } from "../../../base/names.ts";
import { shellJoin } from "../../../base/shell.ts";
import { Tail } from "../../../base/tail.ts";
import { EVERY_PROCESS, type LeftBehind } from "../../../channel/every-process.ts";
import { taskPlaceOf } from "../../../drivers/driver.ts";
import { inSeconds, withDeadline } from "../../../engine/deadline.ts";
import type { Context } from "../../../engine/engine.ts";
import type { Guest } from "../../../engine/sandboxes/guest.ts";
import { Job, type JobOptions } from "../../../engine/sandboxes/job.ts";
import type { SandboxRecord } from "../../../engine/store/store.ts";
import { packTree } from "../../../workspace/tree/archive.ts";
import { isWithin } from "../../../workspace/tree/paths.ts";
import type { Attempt, Outcome } from "../shapes.ts";
import { timeoutOf } from "../tasks.ts";
import { readScore, VERIFIER_LOGS } from "./reward.ts";
import type { TaskTemplate } from "./template.ts";

const TESTS = "/tests/test.sh";
const OUTPUT_BYTES = 16 * 1024;
const CHORE_TIMEOUT_MS = 120_000;
const LOG_FOLDERS = ["/logs/agent", "/logs/artifacts", VERIFIER_LOGS];
/** As in Harbor, the work is graded however the agent ended. */
const STILL_GRADED = /^(TIMEOUT|AGENT_FAILED|AWAITING_QUESTION|APPROVAL_REQUIRED)$/;
/** A folder may be a mount, which can be emptied but not removed. */
const EMPTY_FOLDERS = `for folder; do
  if [ -L "$folder" ]; then rm -f "$folder"; fi
  rm -rf "$folder" 2>/dev/null || [ -z "$(ls -A "$folder")" ] || { chmod -R u+rwx "$folder"; rm -rf "$folder"; [ -z "$(ls -A "$folder")" ]; } || exit 1
  mkdir -p "$folder" || exit 1
done`;

const Reply: v.GenericSchema<LeftBehind> = v.object({ ended: v.array(v.string()), ports: v.array(v.number()) });

interface Trial {
  guest: Guest;
  task: HarborTask;
  template: TaskTemplate;
  signal: AbortSignal;
  /** Says something of the task. */
  warn(what: string): void;
}

interface Ran {
  /** Null when it ran out of time. */
  exitCode: number | null;
  output: string;
}

/** With the task's variables, and without the time zone and locale that an agent's sandbox gets from the user. */
async function run(trial: Trial, script: string, timeoutMs: number, options: Partial<JobOptions> = {}): Promise<Ran> {
  const { guest, template, signal } = trial;
  const { TZ, LANG, ...usual } = guest.env;
  const env = { ...usual, ...template.env, ...options.env };
  const job = new Job(guest, { ...options, argv: [guest.shell, "-c", script], env, inheritEnv: false });
  const output = new Tail(OUTPUT_BYTES);
  const late = new TangleError("TIMEOUT", "It ran out of time");
  const exitCode = await withDeadline(signal, timeoutMs, late, (cut) =>
    job.wait((bytes) => output.add(bytes), cut),
  ).catch((thrown) => (thrown === late ? null : Promise.reject(thrown)));
  return { exitCode, output: output.text() };
}

async function chore(trial: Trial, script: string, what: string): Promise<void> {
  const { exitCode, output } = await run(trial, script, CHORE_TIMEOUT_MS, { cwd: "/" });
  if (exitCode !== 0) throw new TangleError("SETUP_FAILED", `${what} failed`, { cause: clip(output, 500) });
}

/** Copies a file, or what a folder holds, as COPY does. */
async function copyIn({ guest, task, signal }: Trial, from: string, path: string): Promise<void> {
  const source = await realpath(join(task.folder, from));
  if (!isWithin(source, task.folder)) throw new TangleError("SETUP_FAILED", `${from} leads outside ${task.folder}`);
  const stats = statSync(source);
  const archive = stats.isDirectory();
  const request = { op: "upload", path, archive, name: basename(from), mode: stats.mode & 0o777 } as const;
  await guest.ask(request, signal, async (stream) => {
    await stream.message();
    for await (const bytes of archive ? packTree(source) : createReadStream(source)) await stream.write(bytes);
    await stream.send({});
    await stream.message();
  });
}

async function layOut(trial: Trial): Promise<void> {
  const { folders, copies } = trial.template;
  await chore(
    trial,
    shellJoin(["mkdir", "-p", ...folders, trial.guest.layout.cwd, ...LOG_FOLDERS]),
    "Making the task's folders",
  );
  for (const { from, to } of copies) await copyIn(trial, join("environment", from), to);
}

/** Only the tests say whether it worked, whatever its exit code. */
async function solve(trial: Trial, timeoutMs: number): Promise<Ran> {
  await copyIn(trial, "solution", "/solution");
  const env = { DEBIAN_FRONTEND: "noninteractive", ...trial.task.solutionEnv };
  return run(trial, "chmod +x /solution/solve.sh; /solution/solve.sh", timeoutMs, { env, shell: true });
}

/**
 * Ends the agent's processes, which could write the reward, and returns their names. But many tasks ask for a server, so
 * where one listens they all stay, unless they could then read a key in the tests' variables.
 */
async function endLeftovers({ guest, task, signal, warn }: Trial): Promise<string[]> {
  const unlessServing = Object.keys(task.testEnv).length === 0;
  const reply = await guest.ask({ op: "kill", jobId: EVERY_PROCESS, unlessServing }, signal, (stream) =>
    stream.message(),
  );
  const { ended, ports } = v.parse(Reply, reply);
  if (ports.length > 0) warn(`is tested beside the processes that it left, which listen on port ${ports.join(", ")}`);
  return ended;
}

/** Nothing that the agent put in the place of the tests or their reward is left. */
async function grade(trial: Trial, outcome: Outcome, workOutput = ""): Promise<void> {
  const { guest, task, template, signal } = trial;
  const ended = await endLeftovers(trial);
  const emptied = [VERIFIER_LOGS, ...(taskPlaceOf(template)?.hasOwnTests ? [] : ["/tests"])];
  await chore(trial, `set -- ${shellJoin(emptied)}\n${EMPTY_FOLDERS}`, "Clearing the tests' folders");
  await copyIn(trial, "tests", "/tests");
  const log = `${VERIFIER_LOGS}/test-stdout.txt`;
  const script = `chmod +x ${TESTS}; (${TESTS}) > ${log} 2>&1; code=$?; tail -c ${OUTPUT_BYTES} ${log}; exit $code`;
  const startedAt = performance.now();
  const { exitCode, output } = await run(trial, script, task.testTimeoutMs, { env: task.testEnv });
  const durationMs = Math.round(performance.now() - startedAt);
  const ran = { command: TESTS, exitCode, durationMs, output, protectedChanged: [] };
  if (exitCode === null) {
    // Work that hangs the tests has failed them, and must not drop out of the pass rate.
    const failure = { code: "VERIFY_TIMEOUT" as const, reason: `did not finish in ${inSeconds(task.testTimeoutMs)}` };
    const verification = { ...ran, passed: false, failure };
    return void Object.assign(outcome, { verification, error: checkError(verification) });
  }
  const score = await readScore(guest, signal);
  const noVerdict = (why: string, cause?: string): TangleError =>
    new TangleError("SETUP_FAILED", `There is no verdict: ${why}`, { cause: cause?.trim().slice(-500) || undefined });
  if (typeof score === "string") throw noVerdict(`${TESTS} ${score}`, output);
  const passed = score.reward >= 1;
  const refused =
    !passed && template.runtime === "local" && /^.*Read-only file system.*$/m.exec(`${workOutput}\n${output}`);
  if (refused) throw noVerdict("the task writes where only --runtime docker lets it", refused[0]);
  const left = ended.length > 0 && clip(ended.join(", "), 100);
  const asides = [
    outcome.error?.message,
    left && `what was left running (${left}) was ended before the tests, which Harbor does not do`,
  ].filter(Boolean);
  const reason = [`gave a reward of ${score.reward}`, ...asides].join("; ");
  const failure = passed ? undefined : { code: "VERIFY_FAILED" as const, reason };
  const verification = { ...ran, passed, failure };
  Object.assign(outcome, { score, verification, error: failure && checkError(verification) });
}

/** `runTurn` fills in `outcome`, and replays a turn that has ended. Whatever keeps the tests from a verdict is thrown. */
export async function runTrial(
  context: Context,
  attempt: Attempt,
  sandbox: SandboxRecord,
  outcome: Outcome,
  executionId: string,
  runTurn: () => Promise<void>,
): Promise<void> {
  const { store, pool, caller, signal } = context;
  const { request, task, backend } = attempt;
  const template = sandbox.template as TaskTemplate;
  const startedAt = performance.now();
  // Held throughout, so that it is not stopped as idle between the work and the tests.
  await pool
    .use(sandbox, caller, async (guest) => {
      const warn = (what: string): void => attempt.onWarning("SANDBOX", `${task.id} ${what}`);
      const trial = { guest, task: task.harbor as HarborTask, template, signal, warn };
      for (const warning of [...guest.warnings, ...(template.warnings ?? [])]) attempt.onWarning("SANDBOX", warning);
      if (store.executions.has(executionId))
        warn("is graded after a restart, with whatever an earlier run of its tests changed");
      else await layOut(trial);
      if (isControl(backend.type)) {
        const timeoutMs = timeoutOf(request, task) ?? DEFAULTS.promptTimeoutMs;
        const solved = backend.type === "oracle" ? await solve(trial, timeoutMs) : undefined;
        if (solved?.exitCode === null)
          outcome.error = new TangleError("TIMEOUT", `solve.sh did not finish in ${inSeconds(timeoutMs)}`);
        return grade(trial, outcome, solved?.output);
      }
      await runTurn();
      const { error } = outcome;
      const neverRan = error?.code === "AGENT_FAILED" && store.executions.get(executionId)?.usage.totalTokens === 0;
      if (neverRan)
        throw new TangleError("SETUP_FAILED", `${error.message}, and never reached its model`, error.advice);
      if (error && (!STILL_GRADED.test(error.code) || error.advice.details?.providerStalled)) return;
      // It has been paid for. Until there is a verdict its sandbox is kept, and only the tests run again.
      store.executions.update(executionId, { status: "interrupted", answered: true });
      await grade(trial, outcome);
      store.executions.update(executionId, { status: "completed" });
    })
    .finally(() => {
      outcome.durationMs = Math.round(performance.now() - startedAt);
    });
}
