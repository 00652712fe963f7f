// The steps of one turn: run the agent, capture its changes, run the check. Start at `executeTurn`, at the bottom.
import type { Changes } from "../../api/changes.ts";
import type { Usage } from "../../api/usage.ts";
import { TangleError, type WireError } from "../../base/errors.ts";
import { fullDiskAt } from "../../base/full-disk.ts";
import { DEFAULTS } from "../../base/names.ts";
import { taskPlaceOf } from "../../drivers/driver.ts";
import { configPath } from "../../formats/config-file.ts";
import { Allowance } from "../budget/allowance.ts";
import { EarlyBaseline } from "../checks/baseline.ts";
import { checkWarnings } from "../checks/setup-again.ts";
import { withDeadline } from "../deadline.ts";
import type { Context } from "../engine.ts";
import { Redactor } from "../profiles/redact.ts";
import { admitAgent } from "../remote/agents.ts";
import { captureChanges } from "../sandboxes/capture.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { isOverLimit } from "../sandboxes/limits.ts";
import { startServices } from "../sandboxes/services.ts";
import type { ExecutionRecord } from "../store/store.ts";
import { type AgentHooks, withAgentSetup } from "./agent-setup.ts";
import { Bill } from "./bill.ts";
import { checkTurn, retryAfter, turnCheckError } from "./check.ts";
import { decodePrompt, type Turn, type TurnPlan } from "./plan.ts";
import { runAgent } from "./run-agent.ts";
import { describeAgent } from "./select-agent.ts";
import { bisectOffer, StepRecorder } from "./steps.ts";
import { Transcript } from "./transcript.ts";

const CHECK_DID_NOT_RUN = /^(CANCELLED|SANDBOX_LOST|RUNTIME_UNAVAILABLE|SETUP_FAILED|DISK_FULL)$/;
const MAY_BE_FOR_LACK_OF_ROOM = /^(AGENT_FAILED|VERIFY_FAILED|INTERNAL)$/;
const MAY_HAVE_PASSED_EARLIER = /^(VERIFY_\w+|TESTS_CHANGED|NO_CHANGES|TIMEOUT|BUDGET_EXHAUSTED|AGENT_FAILED)$/;
const CAPTURE_TIMEOUT_MS = 10 * 60_000;

/** The turn's shared budget, or else its own. Its own is stored, so resuming after a crash does not refill it. */
function allowanceFor(turn: Turn): Allowance | undefined {
  const { context, request, sandbox, agent, execution } = turn;
  const { ledger, visitor } = context;
  const quota = admitAgent(context, turn);
  const sharedId = request.budgetId;
  if (sharedId && request.budget)
    throw new TangleError("VALIDATION_ERROR", "A turn takes budget or budgetId, not both");
  if (!sharedId && !request.budget) return quota && new Allowance(ledger, undefined, quota);
  // A visitor chooses the execution's id, which must not name one of the owner's budgets.
  const accountId = sharedId ?? (visitor ? `${execution.id} of ${visitor.user}` : execution.id);
  if (request.budget) ledger.open({ id: accountId, ownerId: sandbox.id }, request.budget);
  if (!agent.login || !Number.isFinite(ledger.balance(accountId).total.nanoUsd))
    return new Allowance(ledger, accountId, quota);
  throw new TangleError("PRICE_UNKNOWN", `--max-spend-usd cannot be held on ${agent.harness.id}'s login`, {
    cause: "a subscription puts no price on a turn",
    nextStep: "Use --max-tokens, or an API key.",
  });
}

async function runMeteredAgent(turn: Turn, guest: Guest): Promise<void> {
  const { context, execution, agent, session, request } = turn;
  const fatal = new AbortController();
  using allowance = allowanceFor(turn);
  // An agent that calls its vendor itself can only be stopped after it has reported what it used.
  const unmetered = agent.api ? undefined : allowance;
  const bill = new Bill(context, turn, execution);
  const chargeReport = (usage: Usage): void => {
    bill.noteReport(usage);
    const exhausted = unmetered?.chargeReport(usage);
    if (exhausted) fatal.abort(exhausted);
  };
  const ids = { sessionID: session.sessionId, messageID: execution.id };
  let steps: StepRecorder | undefined;
  const emit: Turn["emit"] = (event) => {
    steps?.note(event);
    turn.emit(event);
  };
  const transcript = new Transcript(ids, emit, chargeReport, execution.retry?.count);
  if (unmetered) transcript.warn(`The budget is approximate: ${agent.harness.id}'s calls do not pass the gateway`);
  chargeReport(transcript.reportedUsage);
  fatal.signal.throwIfAborted();
  const redactor = new Redactor({ ...guest.secrets, ...request.secrets }, agent.login?.secrets);
  const timeoutMs = request.timeoutMs ?? DEFAULTS.promptTimeoutMs;
  const hooks: AgentHooks = {
    allowance,
    deadline: Date.now() + timeoutMs,
    canMoveOn: context.hasSeats,
    onCall: () => bill.openCall(),
    watchCall: () => steps?.watchCall(),
    onSpend(spend) {
      execution.response = transcript.answer;
      bill.closeCall(spend);
    },
    onWarning: (message, code) => transcript.warn(message, code),
    onFatal: (failure) => fatal.abort(failure),
    onBlocked: (failure) => fatal.abort(failure),
  };
  const signal = AbortSignal.any([context.signal, fatal.signal]);
  const hasProfile = Boolean(turn.profile);
  const isTask = Boolean(taskPlaceOf(turn.sandbox.template));
  const onNativeSession = (nativeId: string): void => context.store.sessions.update(session.id, { nativeId });
  try {
    await withAgentSetup(context, turn, guest, hooks, (setup, relay) => {
      // The profile's files are in place by now, and so known to be no part of the work.
      steps = context.run && !isTask ? new StepRecorder(turn, context.run.id, guest) : undefined;
      return runAgent({
        guest,
        agent,
        relay,
        setup,
        hasProfile,
        leavesProcesses: isTask,
        timeoutMs,
        transcript,
        redactor,
        signal,
        onNativeSession,
      });
    });
    Object.assign(execution, { answered: true, workedMs: turn.elapsedMs() });
  } catch (error) {
    throw redactor.error(error);
  } finally {
    execution.response = transcript.answer;
    bill.addReport(transcript.reportedUsage);
    const advice = context.remote
      ? "The server's operator can give it one"
      : `Try \`tangle prices update\`, or add one under "prices" in ${configPath(context.home)}`;
    for (const model of bill.unpriced) transcript.warn(`The cost is unknown: ${model} has no price. ${advice}`);
    for (const [model, other] of bill.estimated)
      transcript.warn(`The cost is an estimate: ${model} has no price, and was charged as ${other}. ${advice}`);
    bill.save();
    await steps?.finish();
  }
}

/** An earlier turn may have broken a service, which must not keep this one from mending it. */
async function startServicesFor({ context, sandbox, execution, emit }: Turn, guest: Guest): Promise<void> {
  const failure = await startServices(guest, sandbox.template, context.signal);
  if (!failure) return;
  const earlier = context.store.executions
    .where("sandboxId", sandbox.id)
    .some(({ id, answered }) => id !== execution.id && answered);
  if (!earlier && !execution.retry) throw failure;
  emit({ event: "warning", data: { code: "AGENT_WARNING", message: failure.summary } });
}

async function runAgentInSandbox(turn: Turn, onStart?: () => void): Promise<void> {
  const { pool, caller } = turn.context;
  const attempt = (): Promise<void> =>
    pool.use(turn.sandbox, caller, async (guest) => {
      onStart?.();
      await startServicesFor(turn, guest);
      return runMeteredAgent(turn, guest);
    });
  try {
    await attempt();
  } catch (error) {
    const { code, advice } = TangleError.from(error);
    if (advice.details?.loginRenewed) {
      const message = "The login was renewed elsewhere during the turn, which starts again";
      turn.emit({ event: "warning", data: { code: "AGENT_WARNING", message } });
      return attempt();
    }
    // A running sandbox cannot see an agent that was installed after it started, so restart it and look again.
    if (code !== "HARNESS_UNAVAILABLE" || !(await pool.stopIfIdle(turn.sandbox.id))) throw error;
    await attempt();
  }
}

/** Not cut short by a cancelled turn: its partial work is still worth reporting. */
async function reportChanges({ context, sandbox, emit }: Turn): Promise<Changes> {
  const expired = new TangleError("TIMEOUT", "Reading the workspace's changes took too long");
  const changes = await withDeadline(context.work.signal, CAPTURE_TIMEOUT_MS, expired, (signal) =>
    context.pool.use(sandbox, context.caller, (guest) => captureChanges({ ...context, signal }, sandbox, guest)),
  );
  emit({ event: "changes", data: changes });
  return changes;
}

/** Runs the agent, unless it has answered already, and reads its changes if they are wanted. */
async function doWork(turn: Turn, onStart?: () => void): Promise<Changes | undefined> {
  const { context, request, sandbox, execution } = turn;
  const wantsChanges = request.reportChanges || turn.check;
  // A retry goes on with the conversation as the last try left it.
  const session = context.store.sessions.get(turn.session.id) ?? turn.session;
  const prompt = execution.retry?.prompt ?? turn.prompt;
  const own = { session, prompt, request: execution.retry ? { ...request, images: undefined } : request };
  try {
    if (!execution.answered) await runAgentInSandbox({ ...turn, ...own }, onStart);
  } catch (error) {
    // A sandbox that was stopped on purpose is not started again just for this.
    const isRunning = context.pool.expiry(sandbox.id) !== undefined;
    const isWorthReading = isRunning || isOverLimit(error);
    if (wantsChanges && isWorthReading) await reportChanges(turn).catch(() => {});
    throw error;
  }
  if (!wantsChanges) return undefined;
  return reportChanges(turn).catch(async (thrown) => {
    // Reading large files may itself exceed the limit. The next reading leaves them out.
    if (TangleError.from(thrown).code === "DISK_LIMIT") await reportChanges(turn).catch(() => {});
    throw thrown;
  });
}

async function runSteps(turn: Turn): Promise<void> {
  const { context, request, sandbox, check, emit } = turn;
  if (!check) return void (await doWork(turn));
  const { template } = sandbox;
  if (!request.hiddenTests) context.store.sandboxes.update(sandbox.id, { check });
  for (const message of await checkWarnings(template, check)) {
    emit({ event: "warning", data: { code: "VERIFY_WARNING", message } });
  }
  await using baseline = new EarlyBaseline(context, decodePrompt(request));
  const working = { ...turn, context: { ...context, signal: baseline.signal } };
  // It starts once the agent has its sandbox, which it could otherwise keep waiting on a full server.
  const startBaseline = (): void => baseline.start({ template, request: check });
  while (true) {
    const changes = (await doWork(working, startBaseline)) as Changes;
    if (check.onlyIfChanged && changes.files.length === 0 && !changes.notes?.length && !turn.execution.retry) return;
    const verification = await checkTurn(working, check, changes);
    if (verification.passed) return;
    if (!retryAfter(turn, verification)) throw turnCheckError(turn, verification, changes);
  }
}

/** Reports a full disk in place of the failure that it may have caused. */
function failureOf(thrown: unknown, { context }: Turn): WireError {
  const error = TangleError.from(thrown);
  return ((MAY_BE_FOR_LACK_OF_ROOM.test(error.code) && fullDiskAt(context.home)) || error).toWire();
}

/** The work may have passed on its way, if it had other files at some step than those that failed. */
function withBisectOffer(error: WireError, { context, check, sandbox }: Turn): WireError {
  if (!check || !context.run || !MAY_HAVE_PASSED_EARLIER.test(error.code)) return error;
  const steps = context.store.steps.where("sandboxId", sandbox.id).filter(({ runId }) => runId === context.run?.id);
  const changing = steps.filter(({ commit, changedCount }) => commit && changedCount > 0);
  if (changing.length < (/^(VERIFY|TESTS|NO)_/.test(error.code) ? 2 : 1)) return error;
  return { ...error, nextStep: [error.nextStep, bisectOffer(context.run.id)].filter(Boolean).join(" ") };
}

/** Adds the command that continues the session, if the error advises that. */
function withResumeCommand(error: WireError, { sandbox, session }: Turn): WireError {
  if (error.fix || !error.nextStep?.includes("--session")) return error;
  const prompt = error.code === "AWAITING_QUESTION" ? "'<answer>'" : "Continue";
  return { ...error, fix: `tangle agent prompt ${sandbox.id} ${prompt} --session ${session.sessionId}` };
}

/** Runs the agent, captures its changes, then runs the check. The outcome is in `execution` and the last events. */
export async function executeTurn(
  context: Context,
  plan: TurnPlan,
  execution: ExecutionRecord,
  emit: Turn["emit"],
): Promise<void> {
  const { sessionId, workedMs = 0 } = execution;
  const startedAt = performance.now() - workedMs;
  const elapsedMs = (): number => Math.round(performance.now() - startedAt);
  const turn: Turn = { ...plan, context, execution, emit, elapsedMs };
  const backend = describeAgent(plan.agent);
  emit({ event: "execution.started", data: { executionId: execution.id, sessionId, backend } });
  const error = await runSteps(turn).catch((thrown) =>
    withBisectOffer(withResumeCommand(failureOf(thrown, turn), turn), turn),
  );
  const { response: finalText, usage: tokenUsage, costUsd: totalCostUsd } = execution;
  const status = error ? "failed" : "completed";
  const timing = { totalMs: elapsedMs() };
  emit({ event: "result", data: { finalText, tokenUsage, metadata: { sessionId }, timing } });
  if (error) emit({ event: "error", data: { message: error.message, error } });
  emit({
    event: "done",
    data: {
      status,
      message: error?.message,
      totalCostUsd,
      costEstimated: totalCostUsd === null ? undefined : execution.costEstimated,
    },
  });
  const checkCanResume = execution.answered && error && CHECK_DID_NOT_RUN.test(error.code);
  Object.assign(execution, { status: checkCanResume ? "interrupted" : status, error });
  context.store.executions.update(execution.id, execution);
}
