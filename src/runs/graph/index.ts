// A graph's run: agents, commands and gates, with a checkpoint after each.

import { SelectBackend } from "../../api/prompt.ts";
import type { VerifyRequest } from "../../api/verification.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { logger } from "../../base/log.ts";
import { EarlyBaseline } from "../../engine/checks/baseline.ts";
import type { Context } from "../../engine/engine.ts";
import { readWorkspace } from "../../engine/sandboxes/capture.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import { agentsOf } from "../../formats/graph/graph.ts";
import type { Event } from "../../graph/run/entries.ts";
import { type GateAnswer, GraphInput, GraphSpec, type Plan, type Terms } from "../../graph/run/request.ts";
import { entriesIn, findVisit, foldRun, mergeSeatOptions, type RunState } from "../../graph/run/state.ts";
import { applyWarnings, nameOf, resumableError, runStatusOf, stoppedError } from "../../graph/run/status.ts";
import { resultsWithout } from "../../graph/run/walk.ts";
import { askForAccount, findSeats, type SeatPool } from "../../graph/seats/seats.ts";
import type { ActiveRun, Ending, RunKind } from "../kind.ts";
import { historyOf } from "../records.ts";
import {
  conversationFolder,
  describeHead,
  endingOf,
  RESULT,
  reportGraph,
  resultOf,
  runsSharing,
  shareConversations,
  withBaseCommit,
} from "./records.ts";
import { Runner } from "./runner.ts";
import type { BlankSandbox } from "./step-sandbox.ts";
import { checkOf, taskOf } from "./steps/check.ts";
import { perform } from "./steps/registry.ts";
import { type GraphShapes, validRequest } from "./steps/step.ts";

const DETACHED_CHECK_MS = 1000;

type GraphRun = ActiveRun<GraphShapes>;

/** A server's users do not own its machine, so it runs no program of theirs and lends them no login. */
function refuseOnServer({ remote }: Pick<Context, "remote">, { seats = {} }: Terms = {}): void {
  const field = Object.keys(seats).find((key) => key !== "seat");
  if (remote && field) throw new TangleError("VALIDATION_ERROR", `A server does not take seats.${field}`);
}

/** `signedIn` resolves when the terminal next says that it has signed in. */
function seatsOf(run: GraphRun, state: RunState, signedIn: () => Promise<void>): Promise<SeatPool> {
  const { context, record, input, secrets } = run;
  const { remote, caller, signal } = context;
  const { canSignIn, seatCommand } = input?.shell ?? {};
  const printed = new Map(Object.entries(seatCommand?.printed ?? {}));

  /** Closing the terminal detaches the run, which then goes on without the login. */
  async function login(harness: string, account?: string): Promise<void> {
    if (record.detached) return;
    const answered = signedIn().then(() => true);
    run.log({ event: "login.needed", data: { harness, account } });
    while (!record.detached && !(await Promise.race([answered, Bun.sleep(DETACHED_CHECK_MS)]))) signal.throwIfAborted();
  }

  // A run that is over needs no agent to say how it ended.
  const agents = state.walk.top.ending ? [] : agentsOf(state.plan.graph);
  // An older server stored whatever seat options a client sent, so they are ignored here as well as refused.
  const options = remote ? { seat: state.seats.seat } : state.seats;
  return findSeats(
    agents,
    { ...options, runtime: state.plan.runtime, secretValues: secrets },
    {
      select: async (request) => previewBackend(context, validRequest(SelectBackend, request)),
      async askForAccount(argv, harness) {
        const known = printed.get(harness);
        printed.delete(harness);
        return known ?? askForAccount(argv, signal, seatCommand ?? { env: { ...caller } });
      },
      login: canSignIn && !remote ? login : undefined,
      warn: run.warn,
    },
  );
}

const stateOf = (home: string, id: string): RunState => foldRun(id, entriesIn(historyOf(home, id)));

/** A rewind has every result that does not depend on its visit, and the same caps with nothing spent. */
function firstEvents({ context: { home }, record: { id, spec, state: own } }: GraphRun): Event[] {
  const { plan, rewind, terms } = spec;
  if (plan) return [{ type: "started", plan, baseId: own?.baseId as string, ...terms }];
  // An older tangle was killed before it logged the graph. Reading the empty log says so.
  if (!rewind) return [];
  const earlier = stateOf(home, rewind.runId);
  shareConversations(conversationFolder(home, earlier.id), conversationFolder(home, id));
  const kept = resultsWithout(earlier.walk, findVisit(earlier, rewind.visit)).flatMap((entry): Event[] => {
    const { merged } = earlier.workOn(entry.visit);
    return [...(merged ? [merged] : []), { ...entry, cost: undefined, queued: undefined, reused: true } as Event];
  });
  const started: Event = {
    type: "started",
    plan: { ...earlier.plan, rewoundFrom: earlier.id },
    baseId: earlier.baseId,
    ...terms,
    seats: mergeSeatOptions(earlier.seats, terms.seats),
    budget: { ...earlier.budget, ...terms.budget },
  };
  return [started, ...kept];
}

/** Logs what this attempt begins with. */
function beginAttempt(run: GraphRun): RunState {
  const { revision, terms } = run.input ?? {};
  const entries = entriesIn(run.history());
  const events: Event[] = entries.length === 0 ? firstEvents(run) : [];
  if (revision) events.push({ type: "revised", graph: revision.graph, source: revision.source });
  if (entries.length > 0 || terms) events.push({ type: "resumed", ...terms });
  for (const data of events) run.log({ event: "graph", data });
  return foldRun(run.record.id, [...entries, ...events.map((event) => ({ ...event, at: Date.now() }))]);
}

/** Installs the dependencies, and takes the first checkpoint in a sandbox that the first step then gets. */
async function setUp(run: GraphRun, baseId: string): Promise<BlankSandbox> {
  const { context, record } = run;
  const { store, pool, caller } = context;
  const template = withBaseCommit(await run.template());
  const steps = { checkpoint: baseId, clean: !template.snapshot.uncommitted };
  const blank = { ...record.sandboxFields, template, runId: record.id, steps };
  if (store.changes.has(baseId)) return blank;
  const sandbox = store.sandboxes.latest("runId", record.id) ?? (await run.createSandbox(blank));
  for (const message of sandbox.warnings ?? []) run.warn(message);
  const { head, ...received } = await pool.use(sandbox, caller, (box) => readWorkspace(context, sandbox, box));
  const owner = { sandboxId: record.id, runId: record.id, isCheckpoint: true };
  store.changes.put({ ...owner, id: baseId, snapshot: template.snapshot, changes: { ...received, id: baseId }, head });
  return blank;
}

/** A sandbox that no step took is removed. The others keep their files for a resume. */
async function stopSandboxes({ store, pool, caller }: Context, runId: string): Promise<void> {
  for (const sandbox of store.sandboxes.where("runId", runId)) {
    if (sandbox.steps && !sandbox.steps.key) await pool.remove(sandbox, caller);
    else await pool.stop(sandbox.id, "its run has stopped");
  }
}

function refuseChanges({ record: { id, detached } }: GraphRun, { terms = {}, revision }: GraphInput): void {
  if (revision || Object.keys({ ...terms.seats, ...terms.budget }).length > 0) {
    throw new TangleError("IN_PROGRESS", `Run ${id} is going on, so its graph, seats and caps cannot change`, {
      nextStep: "Wait for it to end, or cancel it.",
      fix: `tangle runs logs ${id} --follow`,
    });
  }
  if (detached || terms.answers?.length) return;
  throw new TangleError("IN_PROGRESS", `Run ${id} is going on in another process`, {
    nextStep: "Wait for it to end, or stop it there with Ctrl-C.",
  });
}

async function drive(run: GraphRun): Promise<Ending> {
  const { signal, store, work } = run.context;
  // Cancelling the run must not keep its steps from saving what they did.
  const context = { ...run.context, signal: work.signal };
  const state = beginAttempt(run);
  await using baseline = new EarlyBaseline(run.context, taskOf(state.plan));
  let runner: Runner | undefined;
  let signedIn = Promise.withResolvers<void>();

  function record(event: Event): void {
    run.log({ event: "graph", data: event });
    state.apply({ ...event, at: Date.now() });
    if (event.type !== "finished") return;
    const visit = state.walk.visits.get(event.visit);
    if (visit?.scope !== state.walk.top || event.changesId === state.inputOf(visit)) return;
    const { changes, isOutline } = store.changes.get(event.changesId) ?? {};
    run.setResult({ name: RESULT, changes, isOutline, warnings: applyWarnings("running") });
  }

  function answer(answers: GateAnswer[]): boolean {
    if (runner) return runner.answer(answers);
    record({ type: "answered", answers });
    return true;
  }

  run.onInput = (input = {}) => {
    refuseOnServer(context, input.terms);
    if (input.signedIn) signedIn.resolve();
    else refuseChanges(run, input);
    return !input.terms?.answers?.length || answer(input.terms.answers);
  };
  const nextSignIn = (): Promise<void> => {
    signedIn = Promise.withResolvers();
    return signedIn.promise;
  };

  try {
    const seats = await seatsOf(run, state, nextSignIn);
    const blank = await setUp(run, state.baseId);
    const request = checkOf(state.plan);
    if (request && !state.walk.top.ending) baseline.start({ template: blank.template, request });
    runner = new Runner({ context, signal: baseline.signal, state, seats, run, blank, record, perform });
    await runner.run();
    if (!signal.aborted) baseline.signal.throwIfAborted();
    // If the engine is stopping, log no ending: the next one finds out what the open attempts got done.
    work.signal.throwIfAborted();
    record({ type: "rested", status: runStatusOf(state, false, signal.aborted).status });
    await stopSandboxes(context, state.id);
  } catch (thrown) {
    const error = TangleError.from(work.signal.reason ?? thrown);
    // A seat or a set-up that fails has its own advice, and a stopping engine its own error.
    if (work.signal.aborted || (!runner && !signal.aborted)) return { error };
    // A run that had reached an ending keeps it, whatever broke afterwards.
    if (runStatusOf(state, false).status === "interrupted" || !runner)
      return { error: TangleError.fromWire(signal.aborted ? stoppedError(state) : resumableError(state, error)) };
  } finally {
    run.onInput = () => false;
    await describeHead(context, state).catch(logger.error);
    const result = resultOf(store, state);
    if (result) run.setResult(result);
  }
  return endingOf(state);
}

export const checkOfRun = (home: string, id: string): VerifyRequest | undefined => checkOf(stateOf(home, id).plan);

export default {
  spec: GraphSpec,
  input: GraphInput,
  prunedAs: "graph-run",

  async prepare(context, { spec: { shell, ...spec }, sandbox }) {
    refuseOnServer(context, spec.terms);
    const given = { spec, input: { shell } };
    const { plan, rewind } = spec;
    if (!rewind) return { ...given, task: nameOf(plan as Plan), state: { baseId: newId("chg") } };
    if (sandbox) throw new TangleError("VALIDATION_ERROR", "A rewind keeps its run's files, so it takes no sandbox");
    const earlier = context.store.runs.get(rewind.runId);
    if (earlier?.kind !== "graph") throw new TangleError("NOT_FOUND", `There is no run ${rewind.runId}`);
    const state = stateOf(context.home, earlier.id);
    findVisit(state, rewind.visit);
    const { task, template, sandboxFields, project } = earlier;
    return { ...given, task, template, sandboxFields, project, state: { baseId: state.baseId } };
  },

  drive,
  async report(engine, record, history) {
    const entries = [...history];
    await describeHead(engine, foldRun(record.id, entriesIn(entries)));
    return reportGraph(engine, record, entries);
  },

  canResume(context, { status }, input) {
    refuseOnServer(context, input?.terms);
    return status !== "completed" && !input?.signedIn;
  },

  /** Runs that were rewound from one another share checkpoints. When their owner goes, another run inherits them. */
  remove({ store }, { id, state, applied }) {
    const heir = runsSharing(store, state?.baseId ?? "").find((other) => other.id !== id);
    const checkpoints = store.changes.where("runId", id).filter(({ isCheckpoint }) => isCheckpoint);
    if (!heir || checkpoints.length === 0) return;
    store.transaction(() => {
      for (const checkpoint of checkpoints) store.changes.put({ ...checkpoint, runId: heir.id });
      store.runs.update(heir.id, { applied });
    });
  },
} satisfies RunKind<GraphShapes>;
