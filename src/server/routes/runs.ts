import type { PromptSpec } from "../../api/prompt.ts";
import type { Launch, Run, RunDetails, RunStreamEvent } from "../../api/run.ts";
import { giveWay } from "../../base/give-way.ts";
import type { Context } from "../../engine/engine.ts";
import type { RunRecord } from "../../engine/store/runs.ts";
import { describeRun, historyOf, resultsOf } from "../../runs/records.ts";
import type { Attachment } from "../../runs/runs.ts";
import { isUnanswered, searchRuns } from "../../runs/search.ts";
import type { Handlers } from "../handlers.ts";
import { type Emit, progressTo } from "../http.ts";
import { pointedAtOperator } from "../team/advice.ts";

const steps = () => import("../../runs/steps.ts");

function describe({ store, remote }: Context, record: RunRecord): Run {
  const run = {
    ...describeRun(store, record),
    unanswered: isUnanswered(store, record) || undefined,
    agents: store.usage.authorOf(record.id).agent?.split(","),
  };
  if (!remote || !run.error) return run;
  return { ...run, error: pointedAtOperator(run.error) };
}

function refusedHostsOf({ store }: Context, { id, state }: RunRecord): string[] | undefined {
  const { sandboxId = "" } = (state ?? {}) as { sandboxId?: string };
  const refusing = store.sandboxes.find(
    "WHERE (runId = ? OR id = ?) AND doc -> 'refusedHosts' IS NOT NULL",
    id,
    sandboxId,
  );
  const hosts = new Set(refusing.flatMap(({ refusedHosts = [] }) => refusedHosts));
  return hosts.size > 0 ? [...hosts] : undefined;
}

function promptOf({ kind, spec }: RunRecord): RunDetails["prompt"] {
  if (kind !== "prompt") return undefined;
  const { text, connections, continues } = spec as PromptSpec;
  return { text, connections, continues };
}

/** The run, its log from `after`, and, if it is followed to its end, how it stopped. */
async function streamRun(
  context: Context,
  { record, log, offset, stopped }: Attachment,
  { follow, after = offset }: Pick<Launch, "follow" | "after">,
  emit: Emit<RunStreamEvent>,
): Promise<void> {
  const { signal, work } = context;
  await emit({ event: "run", data: describe(context, record) });
  // When the engine stops, so does the run, and its last events are still worth sending.
  const gone = new AbortController();
  signal.addEventListener("abort", () => work.signal.aborted || gone.abort());
  if (signal.aborted && !work.signal.aborted) return;
  for await (const [entry, next] of follow ? log.followFrom(after, gone.signal) : log.read(after)) {
    await emit({ event: "log", data: { entry, next } });
    if (!follow) await giveWay();
  }
  if (follow && !gone.signal.aborted) await emit({ event: "stopped", data: describe(context, await stopped) });
}

export const runHandlers: Handlers<"Runs"> = {
  "POST /v1/runs"({ context, runs, body }) {
    return async (emit) => streamRun(context, await runs.start(context, body, progressTo(emit)), body, emit);
  },
  "GET /v1/runs": ({ context, runs, query }) => ({
    runs: searchRuns(context.store, query).map((record) => describe(context, runs.current(record))),
  }),
  async "GET /v1/runs/{id}"({ context, runs, params, query }) {
    const record = runs.find(params.id);
    const details = {
      ...describe(context, record),
      results: resultsOf(context.store, record.id).map((result) =>
        result.sandboxId && !context.store.sandboxes.has(result.sandboxId)
          ? { ...result, sandboxDeleted: true }
          : result,
      ),
      refusedHosts: refusedHostsOf(context, record),
      prompt: query.prompt ? promptOf(record) : undefined,
    };
    if (!query.report) return details;
    const kind = await runs.kindOf(record.kind);
    return { ...details, report: await kind.report(context, record, historyOf(context.home, record.id)) };
  },
  "GET /v1/runs/{id}/events"({ context, runs, params, query }) {
    const attachment = runs.attach(runs.find(params.id));
    return (emit) => streamRun(context, attachment, query, emit);
  },
  "GET /v1/runs/{id}/steps": async ({ context, runs, params, query }) => ({
    steps: (await steps()).listSteps(context.store, runs.find(params.id), query.result),
  }),
  "POST /v1/runs/{id}/changes": async ({ context, runs, params, body }) =>
    (await steps()).changesAt(context, runs.find(params.id), body.step, body.result),
  "POST /v1/runs/{id}/bisect"({ context, runs, params, body }) {
    const record = runs.find(params.id);
    return async (emit) =>
      emit({ event: "bisected", data: await (await steps()).bisect(context, record, body.result, progressTo(emit)) });
  },
  async "POST /v1/runs/{id}/resume"({ context, runs, params, body }) {
    const attachment = await runs.resume(context, params.id, body);
    return (emit) => streamRun(context, attachment, body, emit);
  },
  "POST /v1/runs/{id}/cancel": async ({ context, runs, params }) => describe(context, await runs.cancel(params.id)),
  "POST /v1/runs/{id}/detach": ({ context, runs, params }) => describe(context, runs.detach(params.id)),
  "DELETE /v1/runs/{id}": async ({ context, runs, params }) => ({ runId: (await runs.remove(context, params.id)).id }),
};
