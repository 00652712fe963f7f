// A supervised run from start, or from its journal, to its report.
import { closeBudget, getBudget, openBudget } from "../client/budgets.ts";
import { captureChanges } from "../client/changes.ts";
import { type Client, createClient } from "../client/client.ts";
import { checkoutChanges, openJournal } from "../client/runs.ts";
import { deleteSandbox } from "../client/sandboxes.ts";
import { TangleError } from "../contract/errors.ts";
import type { SupervisorPlan, SupervisorReport } from "../contract/supervisor.ts";
import { askAgent, leadSandboxName } from "./agent-lead.ts";
import { askModel } from "./lead.ts";
import { type Entry, Run, sumCosts, type ToolCall } from "./state.ts";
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

  const { lead } = run.plan;
  while (!run.ending) {
    team.throwIfFaulty();
    try {
      if (nextCall(run)) await carryOut();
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

/** Leaves the result in the run's sandbox. Only a worker whose unfinished work cannot be merged keeps its own. */
async function deliver(client: Client, run: Run, team: Team): Promise<void> {
  for (const worker of run.workers.values()) {
    const { workerId, sandboxId, status } = worker;
    if (!sandboxId) continue;
    if (status !== "merged" && status !== "cancelled" && !(await team.salvage(worker))) continue;
    await run.record({ type: "removed", workerId });
    await removeSandbox(client, sandboxId);
  }
  if (!run.plan.lead) await removeSandbox(client, leadSandboxName(run));
  await checkoutChanges(client, run.plan.sandboxId, run.head.id);
  await closeBudget(client, run.id);
}

function shortfall({ ending, workers, starved, checked, plan }: Run): TangleError | undefined {
  if (!ending || ending.status === "completed") return undefined;
  const advice = {
    cause: ending.summary || undefined,
    nextStep: "The work so far is kept.",
    fix: `tangle sandbox diff ${plan.sandboxId}`,
  };
  const ranOut = starved || [...workers.values()].some(({ status }) => status === "budget_exhausted");
  if (ending.status === "budget_exhausted" || ranOut)
    return new TangleError("BUDGET_EXHAUSTED", "The budget ran out", advice);
  return checked?.verification.passed === false
    ? new TangleError("VERIFY_FAILED", "The supervisor stopped with the check failing", advice)
    : new TangleError("AGENT_FAILED", "The supervisor stopped without a result", advice);
}

function reportOf(run: Run, failure: TangleError | undefined): SupervisorReport {
  const workers = [...run.workers.values()].map(({ turns, activity, ...worker }) => worker);
  const byCode: Record<string, SupervisorReport["status"]> = {
    BUDGET_EXHAUSTED: "budget_exhausted",
    CANCELLED: "cancelled",
  };
  return {
    runId: run.id,
    status: failure ? (byCode[failure.code] ?? (run.ending?.status === "stopped" ? "stopped" : "failed")) : "completed",
    summary: run.ending?.summary,
    sandboxId: run.plan.sandboxId,
    changes: run.head,
    verification: run.checked?.changesId === run.head.id ? run.checked.verification : undefined,
    ...workers.reduce(sumCosts, run.cost),
    supervisor: run.cost,
    workers,
  };
}

/** Starts the plan, or resumes the run with that id. Once it has begun, every ending is a report. */
export async function supervise(
  client: Client,
  wanted: SupervisorPlan | string,
  watcher: Watcher,
): Promise<Supervised> {
  const id = typeof wanted === "string" ? wanted : `run_${crypto.randomUUID().slice(-12)}`;
  using journal = await openJournal<Entry>(client, id);
  let [first] = journal.entries;
  if (typeof wanted !== "string") {
    first = { type: "started", plan: wanted, head: await captureChanges(client, wanted.sandboxId) };
    await journal.append(first);
  }
  if (first?.type !== "started") throw new TangleError("NOT_FOUND", `There is no run ${id}`);
  const { plan, head } = first;
  const run = new Run(id, plan, head, journal, watcher.onEntry);
  const steady = createClient(client.target);
  const team = new Team(steady, run, client.signal ?? new AbortController().signal);
  watcher.onStart(run);
  let failure: TangleError | undefined;
  try {
    const { closed } = await openBudget(client, { id, maxTokens: plan.maxTokens, maxIterations: plan.maxIterations });
    if (!run.ending) team.resume();
    await converse(client, run, team).finally(() => team.stopAll());
    if (!closed) await deliver(steady, run, team);
    failure = shortfall(run);
  } catch (thrown) {
    const error = TangleError.from(client.signal?.reason ?? thrown);
    const nextStep = [error.advice.fix, "The run is kept, and can go on."].filter(Boolean).join("\n");
    failure = TangleError.fromWire({ ...error.toWire(), nextStep, fix: `tangle supervise --resume ${id}` });
    // So that the sandbox in the report shows what has been merged. The first error is the one to tell.
    await checkoutChanges(steady, plan.sandboxId, run.head.id).catch(() => {});
  }
  return { report: { ...reportOf(run, failure), budget: await getBudget(steady, id).catch(() => undefined) }, failure };
}
