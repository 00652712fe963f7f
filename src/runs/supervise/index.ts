// A model splits a task among agents, and their work is merged into one result.

import { RaisedCaps, type SelectedModel, SuperviseSpec, type SupervisorPlan } from "../../api/supervisor.ts";
import { type Caps, type SuperviseEvent, stateOf, type TeamEntry, type TeamState } from "../../api/supervisor-log.ts";
import { TangleError } from "../../base/errors.ts";
import { EarlyBaseline } from "../../engine/checks/baseline.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import type { ActiveRun, RunKind } from "../kind.ts";
import { historyOf } from "../records.ts";
import { selectModel } from "./model-call.ts";
import { entriesIn, reportOf, resultOf } from "./report.ts";
import { supervise } from "./supervise.ts";
import { backendOf, capture } from "./supervision.ts";

interface Supervise {
  spec: SuperviseSpec;
  input: RaisedCaps | undefined;
  state: { lead: SelectedModel | null };
  event: SuperviseEvent;
}

const CHANGES_THE_RESULT: TeamEntry["type"][] = ["started", "worker", "verified", "delivered"];

/** Nothing if they are the caps that it has already. */
function higherCaps(has: Caps, wanted: RaisedCaps = {}): Caps | undefined {
  const { maxTokens = has.maxTokens, maxIterations = has.maxIterations } = wanted;
  if (maxTokens < has.maxTokens || maxIterations < has.maxIterations) {
    throw new TangleError("USAGE", "A run's caps can only be raised", {
      cause: `it has --max-tokens ${has.maxTokens} and --max-iterations ${has.maxIterations}`,
    });
  }
  return maxTokens > has.maxTokens || maxIterations > has.maxIterations ? { maxTokens, maxIterations } : undefined;
}

/** Makes the sandbox that will hold the result. */
async function makePlan(run: ActiveRun<Supervise>): Promise<SupervisorPlan> {
  const { store } = run.context;
  const { id, spec, state } = run.record;
  const lead = state?.lead ?? null;
  if (!lead) run.warn(`With no API key, ${spec.harness} supervises on your login, and the budget is approximate`);
  const sandbox = store.sandboxes.latest("runId", id) ?? (await run.createSandbox());
  store.sandboxes.update(sandbox.id, { check: spec.verify });
  sandbox.warnings?.forEach(run.warn);
  run.releaseTemplate();
  return { ...spec, ...higherCaps(spec, run.input), lead, sandboxId: sandbox.id };
}

/** A run that fell short goes on from its sandbox as the user left it. */
async function raiseCaps(run: ActiveRun<Supervise>, { plan, ending, delivered }: TeamState): Promise<void> {
  const caps = higherCaps(plan, run.input);
  if (!caps || ending?.status === "completed") return;
  const head = delivered ? await capture(run.context, plan.sandboxId) : undefined;
  run.log({ event: "team", data: { type: "reopened", caps, head } });
}

function withResumeAdvice(id: string, error: TangleError): TangleError {
  const firstStep = error.code !== "CANCELLED" && error.advice.fix;
  const nextStep = [firstStep, "The run is kept, and can go on."].filter(Boolean).join("\n");
  return TangleError.fromWire({ ...error.toWire(), nextStep, fix: `tangle supervise --resume ${id}` });
}

export default {
  spec: SuperviseSpec,
  input: RaisedCaps,
  prunedAs: "supervised-run",

  async prepare(context, { spec, sandbox }) {
    if (!sandbox) throw new TangleError("VALIDATION_ERROR", "A supervised run needs a sandbox to work in");
    const { provider } = await previewBackend(context, { backend: backendOf(spec), runtime: sandbox.runtime });
    return { task: spec.topic?.title ?? spec.task, state: { lead: await selectModel(context, provider, spec.model) } };
  },

  canResume({ home }, { id, spec, status }, input) {
    // Refuses lower caps before the run is touched.
    higherCaps(stateOf(entriesIn(historyOf(home, id)))?.plan ?? spec, input);
    return status !== "completed";
  },

  async drive(run) {
    const { id } = run.record;
    const { store } = run.context;
    const earlier = stateOf(entriesIn(run.history()));
    if (earlier) await raiseCaps(run, earlier);
    function append(entry: TeamEntry, state: TeamState): void {
      run.log({ event: "team", data: entry });
      if (CHANGES_THE_RESULT.includes(entry.type)) run.setResult(resultOf(state, store.usage.authorOf(id)));
    }
    const plan = earlier?.plan ?? (await makePlan(run));
    const log = { entries: entriesIn(run.history()), append };
    await using baseline = new EarlyBaseline(run.context, plan.task);
    if (plan.verify)
      baseline.start({ template: findSandbox(run.context, plan.sandboxId).template, request: plan.verify });
    const { state, failure } = await supervise({ ...run.context, signal: baseline.signal }, { id, plan, log });
    store.runs.update(id, { answer: reportOf(run.record, state).summary });
    return { error: failure && !state.delivered ? withResumeAdvice(id, failure) : failure };
  },

  report({ ledger }, record, history) {
    const state = stateOf(entriesIn(history));
    const budget = ledger.has(record.id) ? ledger.describe(record.id) : undefined;
    return state && { ...reportOf(record, state), budget };
  },
} satisfies RunKind<Supervise>;
