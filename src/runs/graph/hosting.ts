// Runs that this engine drives itself, so that they outlast their clients and its own restarts.

import type { FollowEvent, HostRun } from "../../api/graph/run-api.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context, Engine } from "../../engine/engine.ts";
import { announce, entriesOf, newsOf } from "../../engine/runs/journals.ts";
import type { Terms } from "../../graph/run/entries.ts";
import type { Hosting } from "../../graph/run/host.ts";
import { describeRun, findRun, type GraphRunRecord } from "./records.ts";

type Runner = Parameters<Hosting["onTakenUp"]>[0];

/** By run. The ids are the engines' own, so no two users share one. */
const live = new Map<string, { runner: Promise<Runner>; stop: AbortController; ended: Promise<void> }>();

function launch({ store, work }: Engine, fetch: Hosting["fetch"], id: string, terms: Terms): Promise<Runner> {
  const runner = Promise.withResolvers<Runner>();
  const stop = new AbortController();
  const signal = AbortSignal.any([stop.signal, work.signal]);
  store.graphRuns.update(id, { hosted: true });
  const ended = import("../../graph/run/host.ts")
    .then(({ hostRun }) => hostRun(id, { fetch, signal, terms, onTakenUp: runner.resolve }))
    .catch((thrown) => thrown)
    .then((thrown) => {
      runner.reject(thrown ?? new TangleError("UNAVAILABLE", `Run ${id} could not be taken up`));
      live.delete(id);
      if (work.signal.aborted && !stop.signal.aborted) return;
      store.graphRuns.update(id, { hosted: false });
      announce(store, id);
    });
  live.set(id, { runner: runner.promise, stop, ended: work.track(ended) });
  return runner.promise;
}

/** Resolves once the terms are in the journal. */
export async function host(engine: Engine, fetch: Hosting["fetch"], id: string, terms: HostRun): Promise<void> {
  for (let going = live.get(id); going; going = live.get(id)) {
    const { answers = [], seats, budget } = terms;
    if (Object.keys({ ...seats, ...budget }).length > 0) {
      throw new TangleError("IN_PROGRESS", `Run ${id} is going on, so its seats and caps cannot change`, {
        nextStep: "Leave those flags out to watch it. Ctrl-C then stops it.",
      });
    }
    if (answers.length === 0 || (await going.runner).answer(answers)) return;
    await going.ended;
  }
  await launch(engine, fetch, id, terms as Terms);
}

export async function stopHosting(id: string): Promise<void> {
  const going = live.get(id);
  going?.stop.abort(new TangleError("CANCELLED", "The run was stopped"));
  await going?.ended;
}

/** Takes up what the last process left. */
export function resumeHostedRuns(engine: Engine, fetch: Hosting["fetch"]): void {
  for (const { id, hosted } of engine.store.graphRuns.all())
    if (hosted) launch(engine, fetch, id, {}).catch(console.error);
}

/** The id of the changes that the run completed with, if it has. */
export async function completedWith(engine: Engine, run: GraphRunRecord): Promise<string | undefined> {
  const { finalChangesOf } = await import("../../graph/run/host.ts");
  return finalChangesOf(describeRun(engine, run, entriesOf(engine.store, run.id)));
}

export async function* follow(context: Context, id: string, after: number): AsyncGenerator<FollowEvent> {
  const news = newsOf(context, id);
  const isLive = (): boolean => describeRun(context, findRun(context, id), []).live;
  // What was stored is sent before the rest is, however the two were timed.
  let sent = after;
  const unsent = (): FollowEvent => {
    const entries = entriesOf(context.store, id).slice(sent);
    sent += entries.length;
    return { event: "entries", data: { entries } };
  };
  try {
    yield unsent();
    while (isLive()) {
      const [entries = []] = (await news.next().catch(() => Promise.reject(context.signal.reason))).value ?? [];
      sent += entries.length;
      yield { event: "entries", data: { entries } };
    }
    yield unsent();
    yield { event: "rest", data: {} };
  } finally {
    await news.return?.();
  }
}
