// Watching a run in front of the user, who answers its gates and signs in for it meanwhile.

import type { GraphReport } from "../../../api/graph/report.ts";
import type { LogEntry, Run, StartRunInput } from "../../../api/run.ts";
import { TangleError } from "../../../base/errors.ts";
import { oneAtATime } from "../../../base/one-at-a-time.ts";
import { canAsk } from "../../../cli/ask.ts";
import type { Context, Outcome } from "../../../cli/command.ts";
import { createSpinner, status } from "../../../cli/progress.ts";
import { STDOUT, styleFor } from "../../../cli/terminal.ts";
import { RunProgress } from "../../../cli/views/graph/progress.ts";
import { runSummary } from "../../../cli/views/graph/summary.ts";
import { type Client, withSignal } from "../../../client/client.ts";
import { type RunWatcher, resumeRun, startRun } from "../../../client/runs.ts";
import type { Entry, GraphEvent } from "../../../graph/run/entries.ts";
import type { GraphInput, GraphSpec } from "../../../graph/run/request.ts";
import { entryOf, foldRun, type RunState } from "../../../graph/run/state.ts";
import { reportVisit, resumableError, runStatusOf, stoppedError } from "../../../graph/run/status.ts";
import { isPending } from "../../../graph/run/visit.ts";
import { detachedOutcome, runFailure } from "../../shared/run.ts";
import { inspectRun, type LoadedRun } from "./load.ts";
import { entryText } from "./run-view.ts";
import { signInOnTerminal } from "./seats.ts";

/** A run to start or to resume. */
export type GraphRequest = Pick<StartRunInput, "detach" | "follow" | "secrets"> & { input: GraphInput } & (
    | (Pick<StartRunInput, "name" | "project" | "sandbox"> & { spec: GraphSpec })
    | { earlier: LoadedRun }
  );

export function runOutcome(whole: GraphReport): Outcome {
  const { error, ...report } = whole;
  const { data = { ok: true }, failure } = error ? runFailure(report.runId, TangleError.fromWire(error)) : {};
  return { data: { ...(data as object), ...report }, text: `\n${runSummary(whole, styleFor(STDOUT))}`, failure };
}

function showEntry(progress: RunProgress, state: RunState, entry: Entry): void {
  const visit = "visit" in entry && state.walk.visits.get(entry.visit);
  if (!visit || entry.type === "drafted" || state.workOn(visit.id).reused) return;
  if (entry.type === "began") progress.began(reportVisit(state, visit, true));
  else if (entry.type === "limited" || entry.type === "merged") {
    const warning = entryText(entry);
    if (warning) progress.say("warn", warning);
  } else progress.ended(reportVisit(state, visit, true));
  if (entry.type === "interrupted" && entry.error) progress.say("warn", `${visit.id}: ${entry.error.message}`);
}

/**
 * By the time the user answers a gate, the run may be going on or may have stopped to wait. So each answer is sent as
 * a resume that also follows the run. Several streams can then carry the same event, which is shown only once.
 */
class GraphWatcher implements RunWatcher<GraphEvent> {
  run?: Run;
  state?: RunState;
  fault?: TangleError;
  private next = 0;
  private readonly spinner = createSpinner();
  private readonly progress = new RunProgress();
  private readonly tasks = new Set<Promise<unknown>>();
  /** The visits to gates that have been asked about, and of those the ones that have no answer yet. */
  private readonly asked = new Set<string>();
  private readonly questions = new Map<string, AbortController>();

  constructor(
    private readonly client: Client,
    private readonly request: GraphRequest,
    private readonly mayAsk: boolean,
  ) {}

  /** Resolves when the run has stopped and no question is open. */
  async watch(): Promise<void> {
    const { client, request } = this;
    // Each stream listens for the terminal to close.
    process.setMaxListeners(0);
    if ("earlier" in request) {
      ({ state: this.state, next: this.next } = request.earlier);
      this.resume(request.input);
    } else {
      this.spinner.show("Making a sandbox");
      const { input, spec, ...launch } = request;
      this.follow(startRun(client, { ...launch, kind: "graph", spec: { ...spec, shell: input.shell } }, this));
    }
    while (this.tasks.size > 0) await Promise.all(this.tasks);
  }

  onStart(run: Run): void {
    const isFirst = !this.run;
    this.run = run;
    if (!isFirst || this.request.follow === false) return;
    const where = this.client.target.kind === "local" ? "" : ", on the server";
    const lasts = run.detached ? ". It goes on if this command is killed; Ctrl-C stops it" : "";
    status.info(`Run ${run.id}${where}${lasts}`);
  }

  onLost(message: string): void {
    this.progress.say("warn", message);
  }

  onEvent(logged: LogEntry<GraphEvent>, next?: number): void {
    if (next !== undefined && next <= this.next) return;
    this.next = next ?? this.next;
    const { event, data } = logged;
    if (event === "progress" || event === "output" || event === "warning") this.spinner.follow(logged);
    else if (event === "visit.note") this.progress.say("info", `${data.visit}: ${data.text}`);
    else if (event === "visit.activity") this.progress.activity(data.visit, data.text);
    else if (event === "gate.waiting") this.ask(data.visit);
    else if (event === "login.needed" && this.request.input.shell?.canSignIn) this.signIn(data.harness, data.account);
    else if (event === "graph") this.take(entryOf(logged) as Entry);
  }

  private take(entry: Entry): void {
    if (this.state) this.state.apply(entry);
    else this.state = foldRun((this.run as Run).id, [entry]);
    if (entry.type === "began") this.spinner.show("");
    showEntry(this.progress, this.state, entry);
    for (const [id, question] of this.questions) {
      const visit = this.state.walk.visits.get(id);
      if (this.state.hasFailed || !visit || !isPending(visit)) question.abort();
    }
  }

  private track(task: Promise<unknown>): void {
    const tracked = task
      .catch((thrown) => {
        this.fault ??= TangleError.from(thrown);
        this.withdrawQuestions();
      })
      .finally(() => this.tasks.delete(tracked));
    this.tasks.add(tracked);
  }

  private withdrawQuestions(): void {
    for (const question of this.questions.values()) question.abort();
  }

  private follow(stream: Promise<Run>): void {
    const onStopped = (run: Run): void => {
      this.run = run;
      if (run.status !== "waiting" || !this.state) this.withdrawQuestions();
      // A gate may have begun to wait before this command joined the run.
      else for (const { id } of runStatusOf(this.state, false).waiting) this.ask(id);
    };
    this.track(stream.then(onStopped));
  }

  private resume(input: GraphInput): void {
    const { detach, follow, secrets } = this.request;
    const { id } = this.state as RunState;
    this.follow(resumeRun(this.client, id, { input, detach, follow, secrets, after: this.next }, this));
  }

  /** There is one terminal, so questions take turns. */
  private onTerminal<T>(work: () => Promise<T>): Promise<T> {
    this.spinner.show("");
    return oneAtATime("terminal", () => this.progress.aside(work));
  }

  private ask(visitId: string): void {
    if (!this.mayAsk || this.asked.has(visitId)) return;
    const { client, state, request } = this;
    const question = new AbortController();
    const signal = AbortSignal.any([question.signal, client.signal ?? question.signal]);
    this.asked.add(visitId);
    this.questions.set(visitId, question);
    const askAndSend = async (): Promise<void> => {
      const { askGate } = await import("./gate.ts");
      const answer = await this.onTerminal(() => askGate(client, state as RunState, visitId, signal))
        .catch((thrown) => (question.signal.aborted ? undefined : Promise.reject(thrown)))
        .finally(() => this.questions.delete(visitId));
      if (!answer) return;
      // The seat command is asked afresh, as time has passed.
      const { canSignIn, seatCommand } = request.input.shell ?? {};
      const shell = { canSignIn, seatCommand: seatCommand && { ...seatCommand, printed: undefined } };
      this.resume({ terms: { answers: [{ gate: visitId, ...answer }] }, shell });
    };
    this.track(askAndSend());
  }

  private signIn(harness: string, account?: string): void {
    const warn = (thrown: unknown): void => this.progress.say("warn", TangleError.from(thrown).summary);
    const tried = this.onTerminal(() => signInOnTerminal(this.client, harness, account)).catch(warn);
    this.track(tried.then(() => this.resume({ signedIn: true })));
  }

  [Symbol.dispose](): void {
    this.spinner[Symbol.dispose]();
    this.progress[Symbol.dispose]();
  }
}

/** A request that is refused throws. Once the run has taken it, every ending is an outcome. */
export async function watchGraph(client: Client, request: GraphRequest, context: Context): Promise<Outcome> {
  const { globals, signal } = context;
  using watcher = new GraphWatcher(client, request, !globals.json && request.follow !== false && canAsk());
  await watcher.watch();
  const { run, state, fault } = watcher;
  if (!run) throw fault;
  if (request.follow === false && run.status === "running" && !fault) return detachedOutcome(run);
  // With a full disk or a dead engine, the stored run does not say why it stopped.
  const lost = fault && state ? resumableError(state, fault) : (fault?.toWire() ?? run.error);
  const report = await inspectRun(withSignal(client, undefined), run.id).catch(TangleError.from);
  if (report instanceof TangleError) return runFailure(run.id, lost ? TangleError.fromWire(lost) : report);
  if (report.outcome) return runOutcome(report);
  return runOutcome({ ...report, error: signal.aborted && state ? stoppedError(state) : (lost ?? report.error) });
}
