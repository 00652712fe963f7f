import { Hono } from "hono/tiny";
import * as v from "valibot";
import { type Launch, ResumeRun, type RunDetails, type RunStreamEvent, StartRun } from "../../api/run.ts";
import { validate } from "../../base/validate.ts";
import type { Context } from "../../engine/engine.ts";
import { describeRun, historyOf, listRuns, resultsOf } from "../../runs/records.ts";
import type { Attachment } from "../../runs/runs.ts";
import { Count, type Emit, eventStream, isOn, progressTo, type Routes, readBody } from "../http.ts";

const RunFilter = v.object({
  project: v.optional(v.string()),
  kind: v.optional(v.string()),
  order: v.optional(v.picklist(["attention", "newest"]), "attention"),
  limit: v.optional(v.pipe(Count, v.safeInteger()), "20"),
});

/** The run, its log from `after`, and, if it is followed to its end, how it stopped. */
export async function streamRun(
  { store, signal, work }: Context,
  { record, log, offset, stopped }: Attachment,
  { follow, after = offset }: Pick<Launch, "follow" | "after">,
  emit: Emit<RunStreamEvent>,
): Promise<void> {
  await emit({ event: "run", data: describeRun(store, record) });
  // When the engine stops, so does the run, and its last events are still worth sending.
  const gone = new AbortController();
  signal.addEventListener("abort", () => work.signal.aborted || gone.abort());
  if (signal.aborted && !work.signal.aborted) return;
  for await (const [entry, next] of follow ? log.followFrom(after, gone.signal) : log.read(after)) {
    await emit({ event: "log", data: { entry, next } });
  }
  if (follow && !gone.signal.aborted) await emit({ event: "stopped", data: describeRun(store, await stopped) });
}

export const runRoutes = new Hono<Routes>()
  .basePath("/v1/runs")
  .post("/", async (call) => {
    const { context, runs } = call.var;
    const request = await readBody(call, StartRun);
    return eventStream<RunStreamEvent>(call, async (emit) =>
      streamRun(context, await runs.start(context, request, progressTo(emit)), request, emit),
    );
  })
  .get("/", ({ var: { context, runs }, req }) => {
    const filter = validate(RunFilter, req.query(), "VALIDATION_ERROR", "The query is not valid");
    const { store } = context;
    return Response.json({ runs: listRuns(store, filter).map((record) => describeRun(store, runs.current(record))) });
  })
  .get("/:id", async (call) => {
    const { context, runs } = call.var;
    const record = runs.find(call.req.param("id"));
    const details: RunDetails = { ...describeRun(context.store, record), results: resultsOf(context.store, record.id) };
    if (isOn(call, "report")) {
      details.report = await (await runs.kindOf(record.kind)).report(
        context,
        record,
        historyOf(context.home, record.id),
      );
    }
    return Response.json(details);
  })
  .get("/:id/events", (call) => {
    const { context, runs } = call.var;
    const attachment = runs.attach(runs.find(call.req.param("id")));
    const after = validate(Count, call.req.query("after") ?? "0", "VALIDATION_ERROR", "after is not valid");
    const follow = isOn(call, "follow");
    return eventStream<RunStreamEvent>(call, (emit) => streamRun(context, attachment, { follow, after }, emit));
  })
  .post("/:id/resume", async (call) => {
    const { context, runs } = call.var;
    const request = await readBody(call, ResumeRun);
    const attachment = await runs.resume(context, call.req.param("id"), request);
    return eventStream<RunStreamEvent>(call, (emit) => streamRun(context, attachment, request, emit));
  })
  .post("/:id/cancel", async ({ var: { context, runs }, req }) =>
    Response.json(describeRun(context.store, await runs.cancel(req.param("id")))),
  )
  .post("/:id/detach", ({ var: { context, runs }, req }) =>
    Response.json(describeRun(context.store, runs.detach(req.param("id")))),
  )
  .delete("/:id", async ({ var: { context, runs }, req, json }) =>
    json({ runId: (await runs.remove(context, req.param("id"))).id }),
  );
