// Replaced by ../supervise/supervise.ts, which takes an engine Context and a log. It goes when graphs have moved over.

import { keptSandboxNotes } from "../../api/kept-sandbox.ts";
import type { SupervisorPlan, SupervisorReport } from "../../api/supervisor.ts";
import { TangleError } from "../../base/errors.ts";
import { closeBudget, getBudget, openBudget } from "../../client/budgets.ts";
import { captureChanges } from "../../client/changes.ts";
import { type Client, withSignal } from "../../client/client.ts";
import { checkoutChanges, openJournal } from "../../client/driving.ts";
import { deleteSandbox } from "../../client/sandboxes.ts";
import { askAgent, leadSandboxName } from "./agent-lead.ts";
import { askModel } from "./lead.ts";
import { type Cast, isOpen } from "./roles.ts";
import { type Caps, type Entry, Run, sumCosts, type ToolCall } from "./state.ts";
import { Team } from "./team.ts";
import { useTool } from "./tools.ts";

export interface Watcher {
  /** `run` changes in place from then on. */
  onStart(run: Run): void;
  onEntry(run: Run, entry: Entry): void;
}

export interface Supervised {
  report: SupervisorReport;
  failure?: TangleError;
}

const MAX_REFUSED_ANSWERS = 3;

const nextCall = ({ steps }: Run): ToolCall | undefined => steps.at(-1)?.calls[steps.at(-1)?.results.length ?? 0];

async function converse(client: Client, run: Run, team: Team): Promise<void> {
  async function carryOut(): Promise<string> {
    const call = nextCall(run) as ToolCall;
    run.activity = call.name;
    const cause = `${run.steps.length}.${run.steps.at(-1)?.results.length}`;
    const result = await useTool(call, { client, run, team, cause });
    await run.record({ type: "answered", result, eventsSeen: run.eventsSeen });
    run.activity = "thinking";
    return result;
  }

  /** An agent in a role that answers too early is asked again when its workers are at rest, but not for ever. */
  let answersRefused = 0;
  async function carryOutLeftOver(): Promise<void> {
    const submits = nextCall(run)?.name === "submit_result";
    await carryOut();
    if (!run.cast || !submits || run.ending) return;
    if (!team.busy && ++answersRefused > MAX_REFUSED_ANSWERS) {
      const summary = "it left workers' tasks neither finished nor cancelled";
      return run.record({ type: "ended", ending: { status: "stopped", summary } });
    }
    while (team.busy) await team.nextRest();
    // Its next prompt has every worker's message.
    run.eventsSeen = run.events.length;
  }

  const { lead } = run.plan;
  if (!run.ending) await team.resume();
  while (!run.ending) {
    team.throwIfFaulty();
    try {
      if (nextCall(run)) await carryOutLeftOver();
      else await (lead ? askModel(client, run, lead) : askAgent(client, run, carryOut));
    } catch (thrown) {
      const { code, advice } = TangleError.from(thrown);
      if (code !== "BUDGET_EXHAUSTED") throw thrown;
      // Their shares are already set aside, so they may as well finish.
      while (team.busy) await team.nextRest();
      await run.record({ type: "ended", ending: { status: "budget_exhausted", summary: advice.cause ?? "" } });
    }
  }
}

const removeSandbox = (client: Client, box: string): Promise<void> =>
  deleteSandbox(client, box).catch((thrown) => {
    if (TangleError.from(thrown).code !== "NOT_FOUND") throw thrown;
  });

/** Leaves the result in the run's sandbox. Only a worker with work that could not be merged keeps its own. */
async function deliver(client: Client, run: Run, team: Team): Promise<void> {
  for (const worker of run.workers.values()) {
    const { workerId, sandboxId, analysis } = worker;
    if (!sandboxId) continue;
    if (isOpen(worker) && analysis === undefined && !(await team.salvage(worker))) continue;
    if (worker.notes) continue;
    await run.record({ type: "removed", workerId });
    await removeSandbox(client, sandboxId);
  }
  if (!run.plan.lead) await removeSandbox(client, leadSandboxName(run));
  await checkoutChanges(client, run.plan.sandboxId, run.head.id);
  await run.record({ type: "delivered" });
  // One that fell short may go on under higher caps.
  if (!run.cast && run.ending?.status === "completed") await closeBudget(client, run.id);
}

/** Reopens a run that fell short, from its sandbox as it is now. The caps that it has already change nothing. */
async function raiseCaps(client: Client, run: Run, wanted: Partial<Caps>): Promise<void> {
  const { plan } = run;
  const { maxTokens = plan.maxTokens, maxIterations = plan.maxIterations } = wanted;
  if (maxTokens < plan.maxTokens || maxIterations < plan.maxIterations) {
    throw new TangleError("USAGE", "A run's caps can only be raised", {
      cause: `it has --max-tokens ${plan.maxTokens} and --max-iterations ${plan.maxIterations}`,
    });
  }
  const isSame = maxTokens === plan.maxTokens && maxIterations === plan.maxIterations;
  if (isSame || run.ending?.status === "completed") return;
  const head = run.delivered ? await captureChanges(client, plan.sandboxId) : undefined;
  await run.record({ type: "reopened", caps: { maxTokens, maxIterations }, head });
}

function shortfall({ id, ending, workers, checked, plan, cast }: Run): TangleError | undefined {
  if (!ending || ending.status === "completed") return undefined;
  const kept = { nextStep: "The work so far is kept.", fix: `tangle sandbox diff ${plan.sandboxId}` };
  const advice = { cause: ending.summary || undefined, ...(!cast && kept) };
  const name = cast?.lead.name ?? "The supervisor";
  if (ending.status === "unfit") return new TangleError("OUTPUT_INVALID", `${name}'s result does not fit`, advice);
  const ranOut = ending.starved || [...workers.values()].some(({ status }) => status === "budget_exhausted");
  if (ending.status === "budget_exhausted" || ranOut) {
    const goOn = {
      nextStep: `The work so far is kept: see it with \`${kept.fix}\`, or go on under higher caps.`,
      fix: `tangle supervise --resume ${id} --max-tokens ${plan.maxTokens * 2} --max-iterations ${plan.maxIterations * 2}`,
    };
    return new TangleError("BUDGET_EXHAUSTED", "The budget ran out", { ...advice, ...(!cast && goOn) });
  }
  return checked?.verification.passed === false
    ? new TangleError("VERIFY_FAILED", "The supervisor stopped with the check failing", advice)
    : new TangleError("AGENT_FAILED", `${name} stopped without a result`, advice);
}

function reportOf(run: Run, failure: TangleError | undefined): SupervisorReport {
  const workers = [...run.workers.values()].map(({ turns, activity, seat, analysis, ...worker }) => worker);
  const notes = workers.flatMap(({ sandboxId, notes }) => (sandboxId ? keptSandboxNotes(sandboxId, notes) : []));
  const byCode: Record<string, SupervisorReport["status"]> = {
    BUDGET_EXHAUSTED: "budget_exhausted",
    CANCELLED: "cancelled",
  };
  return {
    runId: run.id,
    status: failure ? (byCode[failure.code] ?? (run.ending?.status === "stopped" ? "stopped" : "failed")) : "completed",
    summary: run.ending?.summary,
    sandboxId: run.plan.sandboxId,
    changes: { ...run.head, notes },
    verification: run.checked?.changesId === run.head.id ? run.checked.verification : undefined,
    ...workers.reduce(sumCosts, run.cost),
    supervisor: run.cost,
    workers,
  };
}

/** Starts the plan, or resumes the run with that id. Once it has begun, every ending is a report. */
export function supervise(
  client: Client,
  wanted: SupervisorPlan | { id: string; caps: Partial<Caps> },
  watcher: Watcher,
): Promise<Supervised> {
  if ("id" in wanted) return conduct(client, wanted, watcher);
  return conduct(client, { id: `run_${crypto.randomUUID().slice(-12)}`, plan: wanted }, watcher);
}

/** Goes on with the journal of that id, which `plan` starts if it is empty. A cast that fell short tries again. */
export async function conduct(
  client: Client,
  { id, plan: wanted, cast, caps }: { id: string; plan?: SupervisorPlan; cast?: Cast; caps?: Partial<Caps> },
  watcher: Watcher,
): Promise<Supervised> {
  using journal = await openJournal<Entry>(client, id);
  let [first] = journal.entries;
  if (!first && wanted) {
    first = { type: "started", plan: wanted, head: await captureChanges(client, wanted.sandboxId) };
    await journal.append(first);
  }
  if (first?.type !== "started") throw new TangleError("NOT_FOUND", `There is no run ${id}`);
  // A cast may come back with a larger budget.
  const plan = wanted ?? first.plan;
  const run = new Run(id, plan, first.head, journal, watcher.onEntry, cast);
  if (caps) await raiseCaps(client, run, caps);
  const steady = withSignal(client, undefined);
  const team = new Team(steady, run, client.signal ?? new AbortController().signal);
  watcher.onStart(run);
  let failure: TangleError | undefined;
  try {
    const { maxTokens, maxIterations } = run.plan;
    // In a journal with no entry for the delivery, only the closed budget tells of it.
    if (!cast && (await openBudget(client, { id, maxTokens, maxIterations })).closed) run.delivered = true;
    if (cast && shortfall(run)) await run.record({ type: "reopened" });
    await converse(client, run, team).finally(() => team.stopAll());
    if (cast || !run.delivered) await deliver(steady, run, team);
    failure = shortfall(run);
  } catch (thrown) {
    const error = TangleError.from(client.signal?.reason ?? thrown);
    const nextStep = [error.advice.fix, "The run is kept, and can go on."].filter(Boolean).join("\n");
    failure = cast
      ? error
      : TangleError.fromWire({ ...error.toWire(), nextStep, fix: `tangle supervise --resume ${id}` });
    // So that the sandbox in the report shows what has been merged. The first error is the one to tell.
    if (cast || !run.delivered) await checkoutChanges(steady, plan.sandboxId, run.head.id).catch(() => {});
  }
  return {
    report: { ...reportOf(run, failure), budget: await getBudget(steady, cast?.budgetId ?? id).catch(() => undefined) },
    failure,
  };
}
