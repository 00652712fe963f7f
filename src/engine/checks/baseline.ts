// The check on the untouched source, which says what has to pass, and whether the check can start at all.
import { TangleError } from "../../base/errors.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { testId } from "../../channel/test-results.ts";
import { listTree } from "../../workspace/git/objects.ts";
import { isCheckName } from "../../workspace/protect/check-programs.ts";
import { cacheKey } from "../../workspace/snapshot/cache.ts";
import { nameOf } from "../../workspace/tree/paths.ts";
import { isTestFile } from "../../workspace/tree/test-files.ts";
import type { SandboxContext } from "../engine.ts";
import { isOverLimit } from "../sandboxes/limits.ts";
import { lastLines } from "../sandboxes/output.ts";
import type { CheckRun } from "../store/store.ts";
import type { Check } from "./check.ts";
import { runCheck } from "./run-check.ts";

const KEPT_BASELINES = 200;

/** Each captures what is missing. These are programs of the machine, which no diff can bring. */
const MISSING_PROGRAM = [
  /(?:^|: )([^\s:/]+): (?:command )?not found$/m,
  /^make\S*: ([^\s:/]+): No such file or directory$/m,
  /python[\d.]*: No module named '?(pytest|nose2|tox|nox|coverage|mypy|ruff|flake8)'?$/m,
];
/** These are missing from the source. */
const MISSING_IN_SOURCE = [
  /\bcd: (?:can't cd to (.+)|(.+): No such file or directory)$/m,
  /Could not read (package\.json)|could not find `(Cargo\.toml)`|(go\.mod) file not found|there is no (POM) in this/,
  /Missing script: "?([^"\s]+)|No rule to make target '([^']+)'\. +Stop|and no (makefile) found/,
  // A missing file of tests may be the agent's to write, but a missing folder is a slip.
  /^ERROR: file or directory not found: ([^.\s]+)$|python[\d.]*: No module named '?([\w.]+)'?$/m,
];
const MISSING_SCRIPT =
  /(?:sh: (?:line )?(?:\d+: )?(?:cannot open )?|can't open file ')([^\s:']+)'?: .*(?:No such file|not found)/;

const captured = (pattern: RegExp, text: string): string[] => pattern.exec(text)?.slice(1).filter(Boolean) ?? [];

/** What the check lacks in order to start. In a source with no tests, making it is likely the task. */
async function missingPart({ template }: Check, { exitCode, output, tests }: CheckRun): Promise<string | undefined> {
  if (!exitCode || tests.length > 0) return undefined;
  const ending = lastLines(output, 12);
  // A script that fails for another reason may still mention a program that it looked for.
  const isNotFound = exitCode === 127 || /Error 127|No module named/.test(ending);
  const [program] = isNotFound ? MISSING_PROGRAM.flatMap((pattern) => captured(pattern, ending)) : [];
  const script = captured(MISSING_SCRIPT, ending).filter((path) => isCheckName(nameOf(path)));
  const [inSource] = [...MISSING_IN_SOURCE.flatMap((pattern) => captured(pattern, ending)), ...script];
  if (program || !inSource) return program;
  const files = await listTree({ gitDir: template.snapshot.store }, template.snapshot.base);
  return [...files.keys()].some(isTestFile) ? inSource : undefined;
}

/** `task` is what the agent was asked. If that names the missing part, the agent may be meant to add it. */
async function requireStart(check: Check, run: CheckRun, task: string | undefined): Promise<void> {
  const missing = task !== undefined && (await missingPart(check, run));
  if (!missing || task.includes(nameOf(missing.replace(/\/+$/, "")))) return;
  throw new TangleError("SETUP_FAILED", `The check (${check.request.command}) cannot start, as ${missing} is missing`, {
    cause: lastLines(run.output, 5),
    nextStep:
      "Correct the check, or install what it needs with --setup. If the agent is to add it, name it in the task.",
  });
}

function baselineId({ caller }: SandboxContext, { template, request }: Check, commit: string): string {
  const { snapshot, dependencies, warnings, ...machine } = template;
  const { command, overlay, testPatch, timeoutMs } = request;
  const tests = [command, overlay, testPatch, timeoutMs];
  return cacheKey([[commit, snapshot.layers, dependencies.layer], machine, caller.PATH, tests]);
}

/** Runs it again, once, to learn which of its tests have another name each time. */
export async function withUnsteadyTests(
  context: SandboxContext,
  check: Check,
  commit: string,
  run: CheckRun,
): Promise<CheckRun> {
  if (run.unsteady) return run;
  const again = await runCheck(context, check, commit);
  const names = new Set(again.tests.map(testId));
  const unsteady = again.tests.length === run.tests.length ? run.tests.map(testId).filter((id) => !names.has(id)) : [];
  context.store.baselines.update(baselineId(context, check, commit), { run: { ...run, unsteady } });
  return { ...run, unsteady };
}

async function measure(context: SandboxContext, check: Check, commit: string): Promise<CheckRun> {
  const { snapshot } = check.template;
  const id = baselineId(context, check, commit);
  const { baselines } = context.store;
  // The executions of a batch wait for the first one's.
  return oneAtATime(`baseline ${id} of ${snapshot.store}`, async () => {
    context.signal.throwIfAborted();
    const known = baselines.get(id)?.run;
    if (known) return known;
    const baseline = await runCheck(context, check, commit).catch((thrown): CheckRun => {
      // Code that runs away may be the very fault that the agent is to fix.
      if (!isOverLimit(thrown)) throw thrown;
      return { exitCode: null, durationMs: 0, output: "", tests: [] };
    });
    // What is missing may be installed before the next try.
    if (!(await missingPart(check, baseline))) baselines.put({ id, madeAt: Date.now(), run: baseline });
    for (const old of baselines.find(`ORDER BY rowid DESC LIMIT -1 OFFSET ${KEPT_BASELINES}`)) baselines.delete(old.id);
    return baseline;
  });
}

/** Without a `task`, a check that cannot start is only a check that fails. */
export async function baselineOf(
  context: SandboxContext,
  check: Check,
  commit: string,
  task?: string,
): Promise<CheckRun> {
  const baseline = await measure(context, check, commit);
  await requireStart(check, baseline, task);
  return baseline;
}

/** Measures the baseline while an agent works. Dispose of it once the verdict is in, or is no longer wanted. */
export class EarlyBaseline implements AsyncDisposable {
  private readonly failed = new AbortController();
  private readonly unwanted = new AbortController();
  private measuring?: Promise<unknown>;
  /** Like the context's, but it also aborts as soon as the check is known not to start. */
  readonly signal: AbortSignal;

  constructor(
    private readonly context: SandboxContext,
    private readonly task: string,
  ) {
    this.signal = AbortSignal.any([context.signal, this.failed.signal]);
  }

  start(check: Check): void {
    const signal = AbortSignal.any([this.context.signal, this.unwanted.signal]);
    // After any other failure, such as a full cluster, the verdict measures it again.
    this.measuring ??= baselineOf({ ...this.context, signal }, check, check.template.snapshot.base, this.task).catch(
      (error) => error?.code === "SETUP_FAILED" && this.failed.abort(error),
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.unwanted.abort(new TangleError("CANCELLED", "The baseline is no longer needed"));
    await this.measuring;
  }
}
