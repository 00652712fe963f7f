// Starting runs and watching them. The engine drives them.

import type {
  LogEntry,
  LoggedEvent,
  ResumeRunInput,
  Run,
  RunDetails,
  RunStreamEvent,
  StartRunInput,
} from "../api/run.ts";
import type { ProgressEvent } from "../api/sandbox.ts";
import { TangleError } from "../base/errors.ts";
import { RUN_NAME } from "../base/names.ts";
import { call, callForEvents } from "./call.ts";
import type { Client } from "./client.ts";
import { streamInterrupted } from "./events.ts";
import { isHosted } from "./hosted/fit.ts";
import { projectOf } from "./project.ts";
import { pause } from "./request.ts";
import { withReachableSource } from "./sandboxes.ts";

const CANCEL_GRACE_MS = 60_000;
const RECONNECT_MS = 500;
const RECONNECT_PATIENCE_MS = 2 * 60_000;
/** A write to a closed terminal can fail just before its SIGHUP arrives. */
const HANG_UP_MS = 50;

export interface RunWatcher<Event = LoggedEvent> {
  /** As soon as there is a run. */
  onStart?(run: Run): void;
  /** Its log, and the progress that comes before it. `next` is the `after` that goes on from there. */
  onEvent?(entry: LogEntry<Event>, next?: number): void;
  /** The engine is out of reach, and is being waited for. */
  onLost?(): void;
  /** Whether the client's signal cancels the run, or only ends the watching. Unset: it cancels. */
  cancels?(reason: TangleError): boolean;
}

type Open = (signal: AbortSignal) => AsyncIterable<RunStreamEvent>;

/** Its engine is stopping, and the next one will go on with it. */
const isRestarting = ({ status, error }: Run): boolean => status === "waiting" && error?.code === "CANCELLED";

const openLog =
  (client: Client, run: string, after: number, follow: boolean): Open =>
  (signal) =>
    callForEvents(client, "GET /v1/runs/{id}/events", { params: { id: run }, query: { after, follow }, signal });

interface Watching {
  open: Open;
  follow?: boolean;
  /** Where in the log the stream starts. */
  after?: number;
  /** This command set the run going, so its Ctrl-C cancels the run and its closed terminal detaches it. */
  isOwner: boolean;
}

/** Resolves to the run when it has stopped, or at once unless `follow`. A detached run is followed through restarts. */
async function watch<Event>(client: Client, watching: Watching, watcher: RunWatcher<Event>): Promise<Run> {
  const { follow = true, isOwner } = watching;
  const { signal } = client;
  const leave = new AbortController();
  let run: Run | undefined;
  let after = watching.after ?? 0;
  let detaching: Promise<unknown> | undefined;

  // Ask the engine to cancel and keep reading: closing the stream would lose the run's last events.
  function cancel(): void {
    const giveUp = (): void => leave.abort(signal?.reason);
    setTimeout(giveUp, CANCEL_GRACE_MS).unref();
    if (!run || !isOwner || watcher.cancels?.(signal?.reason) === false) giveUp();
    else call(client, "POST /v1/runs/{id}/cancel", { params: { id: run.id }, signal: leave.signal }).catch(giveUp);
  }
  function detach(): void {
    const input = run && { params: { id: run.id }, signal: undefined };
    if (input) detaching ??= call(client, "POST /v1/runs/{id}/detach", input).catch(() => {});
    else leave.abort(new TangleError("CANCELLED", "The terminal was closed"));
  }

  async function read(open: Open): Promise<Run | undefined> {
    let wasRunning = false;
    for await (const event of open(leave.signal)) {
      if (event.event === "stopped") return wasRunning && isRestarting(event.data) ? undefined : event.data;
      if (event.event === "run") {
        if (!run) watcher.onStart?.(event.data);
        run = event.data;
        wasRunning = run.status === "running";
      } else if (event.event === "log") {
        after = event.data.next;
        watcher.onEvent?.(event.data.entry as LogEntry<Event>, after);
      } else if (event.event === "progress" || event.event === "output")
        watcher.onEvent?.({ ...event, at: Date.now() });
    }
    return follow ? undefined : run;
  }

  async function reconnect({ id }: Run): Promise<Run> {
    watcher.onLost?.();
    let lostAt = Date.now();
    while (Date.now() - lostAt < RECONNECT_PATIENCE_MS) {
      const known = run;
      await pause(RECONNECT_MS, leave.signal);
      const stopped = await read(openLog(client, id, after, true)).catch((thrown) => {
        if (!TangleError.from(thrown).retryable) throw thrown;
      });
      if (stopped) return stopped;
      // Each connection begins with the run, so the engine was back for a while.
      if (run !== known) lostAt = Date.now();
    }
    throw streamInterrupted(`run ${id} ended`, {
      nextStep: "It goes on when its engine is back.",
      fix: `tangle runs wait ${id}`,
    });
  }

  signal?.throwIfAborted();
  signal?.addEventListener("abort", cancel);
  const ownsRun = follow && isOwner;
  if (ownsRun) process.on("SIGHUP", detach);
  try {
    const stopped = await read(watching.open);
    if (stopped) return stopped;
    leave.signal.throwIfAborted();
    if (run?.detached) return await reconnect(run);
    const advice = run && { nextStep: "Its work so far is kept.", fix: `tangle runs resume ${run.id}` };
    throw streamInterrupted(run ? "the run ended" : "the run began", advice ?? { fix: "tangle runs list" });
  } catch (thrown) {
    if (ownsRun && run) await Bun.sleep(HANG_UP_MS);
    throw thrown;
  } finally {
    signal?.removeEventListener("abort", cancel);
    process.off("SIGHUP", detach);
    await detaching;
    leave.abort();
  }
}

export async function startRun<Event>(
  client: Client,
  request: StartRunInput,
  watcher: RunWatcher<Event> = {},
): Promise<Run> {
  const onProgress = (event: ProgressEvent): void => watcher.onEvent?.({ ...event, at: Date.now() });
  const sandbox = request.sandbox && (await withReachableSource(client, request.sandbox, onProgress));
  const open: Open = (signal) => callForEvents(client, "POST /v1/runs", { body: { ...request, sandbox }, signal });
  return watch(client, { open, follow: request.follow, after: request.after, isOwner: true }, watcher);
}

export function resumeRun<Event>(
  client: Client,
  id: string,
  body: ResumeRunInput,
  watcher: RunWatcher<Event> = {},
): Promise<Run> {
  const open: Open = (signal) => callForEvents(client, "POST /v1/runs/{id}/resume", { params: { id }, body, signal });
  return watch(client, { open, follow: body.follow, after: body.after, isOwner: true }, watcher);
}

/** The id of this project's latest run of that name or session, so that another project's never hides it; or else `typed`. */
export async function preferOwnRun(client: Client, typed: string): Promise<string> {
  if (!RUN_NAME.pattern.test(typed) || /^[a-z]+_[\da-f]{12}$/.test(typed) || (await isHosted(client))) return typed;
  const project = await projectOf(client);
  const latest = async (filter: object): Promise<string | undefined> =>
    (await call(client, "GET /v1/runs", { query: { project, ...filter, order: "newest", limit: 1 } })).runs[0]?.id;
  return (await latest({ name: typed })) ?? (await latest({ session: typed })) ?? typed;
}

/** Reads a run's log, and with `follow` waits for its end. Leaving does nothing to the run. */
export async function readLog<Event>(
  client: Client,
  run: string,
  { after = 0, follow = false }: { after?: number; follow?: boolean },
  watcher: RunWatcher<Event>,
): Promise<Run> {
  const open = openLog(client, await preferOwnRun(client, run), after, follow);
  return watch(client, { open, follow, after, isOwner: false }, watcher);
}

export async function getRun<Report>(
  client: Client,
  run: string,
  { report = false } = {},
): Promise<RunDetails<Report>> {
  const params = { id: await preferOwnRun(client, run) };
  return call(client, "GET /v1/runs/{id}", { params, query: { report } }) as Promise<RunDetails<Report>>;
}
