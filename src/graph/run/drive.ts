// Starting a run, rewinding one, and taking one as far as it will go.

import type { GraphReport } from "../../api/graph/report.ts";
import type { CreateRun } from "../../api/graph/run-api.ts";
import { TangleError } from "../../base/errors.ts";
import { type Client, withSignal } from "../../client/client.ts";
import { openJournal } from "../../client/driving.ts";
import { createRun, getRun, restRun } from "../../client/graph-runs.ts";
import type { Flow } from "../../formats/graph/graph.ts";
import { reportRun } from "../inspect.ts";
import type { Seats } from "../seats.ts";
import { perform } from "../steps/registry.ts";
import type { Entry, Event, GateAnswer, Plan, Terms } from "./entries.ts";
import { allNodes } from "./flow-index.ts";
import { findVisit, foldRun, type LoadedRun } from "./load.ts";
import { resultsWithout } from "./replay.ts";
import { Runner, type Watcher } from "./runner.ts";
import type { RunState } from "./state.ts";
import { resumeCommand, stoppedError, verdictOf } from "./verdict.ts";

async function begin(client: Client, request: CreateRun, events: Event[]): Promise<string> {
  const steady = withSignal(client, undefined);
  const { id } = await createRun(steady, request);
  using journal = await openJournal<Entry>(steady, id);
  await journal.append(...events.map((event) => ({ ...event, at: Date.now() })));
  return id;
}

/** The run takes the sandbox over. */
export const startRun = (client: Client, plan: Plan, sandboxId: string, terms: Terms): Promise<string> =>
  begin(client, { name: plan.graph.name ?? plan.source.name, sandboxId }, [
    { type: "started", plan },
    { type: "resumed", ...terms },
  ]);

/** A new run with every result that does not depend on that visit, and the same caps with nothing spent. */
export function rewindRun(client: Client, { stored, state }: LoadedRun, point: string): Promise<string> {
  const kept = resultsWithout(state.walk, findVisit(state, point)).flatMap((entry): Event[] => {
    const { merged } = state.effortOf(entry.visit);
    return [...(merged ? [merged] : []), { ...entry, cost: undefined, queued: undefined, reused: true } as Event];
  });
  const started: Event = { type: "started", plan: { ...state.plan, rewoundFrom: state.id } };
  return begin(client, { name: stored.name, rewinds: state.id }, [
    started,
    { type: "resumed", seats: state.seats, budget: state.budget },
    ...kept,
  ]);
}

export function checkAnswers(graph: Flow, answers: GateAnswer[]): void {
  const gates = allNodes(graph).filter((node) => node.kind === "gate");
  for (const { gate, choice } of answers) {
    const nodeId = gate.replace(/^.*\/|#\d+$/g, "");
    const choices = gates.flatMap((node) => (node.id === nodeId ? node.choices : []));
    if (choices.includes(choice)) continue;
    if (choices.length > 0)
      throw new TangleError("GATE_CHOICE_INVALID", `"${choice}" is no choice of gate ${gate}`, {
        cause: `it has ${choices.join(", ")}`,
      });
    const cause = gates.length > 0 ? `it has ${gates.map(({ id }) => id).join(", ")}` : "it has none";
    throw new TangleError("GATE_CHOICE_INVALID", `The graph has no gate ${gate}`, { cause });
  }
}

/** An answer must not go to whichever of a map's items happens to be first. */
export function refuseAmbiguous(state: RunState, answers: GateAnswer[]): void {
  const { waiting } = verdictOf(state, false);
  for (const { gate, choice } of answers) {
    const visits = waiting.filter(({ node }) => node.id === gate).map(({ id }) => id);
    if (visits.length < 2) continue;
    throw new TangleError("GATE_CHOICE_INVALID", `${visits.length} visits wait at gate ${gate}`, {
      cause: visits.slice(0, 10).join(", "),
      nextStep: "Name the one to answer.",
      fix: resumeCommand(state, "--param", `gate.${visits[0]}=${choice}`),
    });
  }
}

export interface Drive {
  /** Journalled first, once nobody else can take the run up. */
  opening: Event[];
  seats: Seats;
  watcher: Watcher;
  /** Called once the opening is stored. */
  onTakenUp?(runner: Runner): void;
}

/** Refused while another process has the run. Once it has been taken up, every ending is a report. */
export async function driveRun(
  client: Client,
  id: string,
  { opening, seats, watcher, onTakenUp }: Drive,
): Promise<GraphReport> {
  const steady = withSignal(client, undefined);
  using journal = await openJournal<Entry>(steady, id);
  const stored = { ...(await getRun<Entry>(steady, id)), entries: journal.entries, live: false };
  const state = foldRun(stored);
  const runner = new Runner({ client, state, journal, lanes: stored.lanes, seats, watcher, perform });
  let fault: TangleError | undefined;
  try {
    for (const event of opening) runner.recorder.add(event);
    await runner.recorder.flush();
    onTakenUp?.(runner);
    await runner.run();
    runner.recorder.add({ type: "rested", status: verdictOf(state, false, client.signal?.aborted ?? false).status });
    await runner.recorder.flush();
    stored.notes = (await restRun(steady, id)).notes;
  } catch (thrown) {
    fault = TangleError.from(thrown);
  }
  const lost = (error: TangleError): TangleError => {
    const { nextStep, fix } = stoppedError(state);
    return TangleError.fromWire({ ...error.toWire(), nextStep, fix, details: { runId: id } });
  };
  // After a fault, only what the engine stored counts.
  const latest = fault && (await getRun<Entry>(steady, id).catch(() => Promise.reject(lost(fault))));
  const report = await reportRun(
    steady,
    latest ? { stored: { ...latest, live: false }, state: foldRun(latest) } : { stored, state },
  );
  return fault && report.status === "interrupted" ? { ...report, error: lost(fault).toWire() } : report;
}
