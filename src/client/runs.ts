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
import { type ErrorAdvice, TangleError } from "../base/errors.ts";
import { RUN_NAME } from "../base/names.ts";
import { call, callForEvents } from "./call.ts";
import type { Client } from "./client.ts";
import { streamInterrupted } from "./events.ts";
import { isHosted } from "./hosted/fit.ts";
import { projectOf } from "./project.ts";
import { awaitedServers, RESTART_PATIENCE_MS } from "./remote-retries.ts";
import { pause } from "./request.ts";
import { withReachableSource } from "./sandboxes.ts";

const CANCEL_GRACE_MS = 60_000;
const RECONNECT_MS = 500;
const RECONNECT_PATIENCE_MS = { local: 2 * 60_000, remote: RESTART_PATIENCE_MS };
/** A write to a closed terminal can fail just before its SIGHUP arrives. */
const HANG_UP_MS = 50;

export interface RunWatcher<Event = LoggedEvent> {
  /** As soon as there is a run. */
  onStart?(run: Run): void;
  /** Its log, and the progress that comes before it. `next` is the `after` that goes on from there. */
  onEvent?(entry: LogEntry<Event>, next?: number): void;
  /** The engine is out of reach. Unset: the message comes as progress. */
  onLost?(message: string): void;
  /** Whether the client's signal cancels the run, or only ends the watching. Unset: it cancels. */
  cancels?(reason: TangleError): boolean;
}

type Open = (signal: AbortSignal) => AsyncIterable<RunStreamEvent>;

/** Its engine is stopping, and the next one will go on with it. */
const isRestarting = ({ status, error }: Run): boolean => status === "waiting" && error?.code === "CANCELLED";

const toResume = (id: string): ErrorAdvice => ({
  nextStep: "Its work so far is kept.",
  fix: `tangle runs resume ${id}`,
});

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
  /** What the owner gave the run, and must give again to resume it. */
  secrets?: ResumeRunInput["secrets"];
}

const openResumed =
  (client: Client, id: string, body: ResumeRunInput): Open =>
  (signal) =>
    callForEvents(client, "POST /v1/runs/{id}/resume", { params: { id }, body, signal });

/**
 * Resolves to the run when it has stopped, or at once unless `follow`. A detached run is followed through restarts.
 * So is any run on a server, by its owner, who sets it going again.
 */
async function watch<Event>(client: Client, watching: Watching, watcher: RunWatcher<Event>): Promise<Run> {
  const { follow = true, isOwner } = watching;
  const { signal, target } = client;
  const ownsRun = follow && isOwner;
  const resumes = ownsRun && target.kind === "remote";
  const leave = new AbortController();
  let run: Run | undefined;
  let after = watching.after ?? 0;
  let detaching: Promise<unknown> | undefined;

  function say(message: string): void {
    if (watcher.onLost) watcher.onLost(message);
    else watcher.onEvent?.({ event: "progress", data: { message }, at: Date.now() });
  }
  const sayLost = (): void =>
    say(`The ${target.kind === "local" ? "engine" : "server"} is out of reach; waiting for it`);

  // Ask the engine to cancel and keep reading: closing the stream would lose the run's last events.
  function cancel(): void {
    const giveUp = (): void => leave.abort(signal?.reason);
    setTimeout(giveUp, CANCEL_GRACE_MS).unref();
    if (!run || !isOwner || watcher.cancels?.(signal?.reason) === false) {
      giveUp();
      return;
    }
    const { id, detached } = run;
    call(client, "POST /v1/runs/{id}/cancel", { params: { id }, signal: leave.signal }).catch(() => {
      if (detached) say(`The run could not be stopped, and may go on. Stop it later with: tangle runs cancel ${id}`);
      giveUp();
    });
  }
  function detach(): void {
    const input = run && { params: { id: run.id }, signal: undefined };
    if (input) detaching ??= call(client, "POST /v1/runs/{id}/detach", input).catch(() => {});
    else leave.abort(new TangleError("CANCELLED", "The terminal was closed"));
  }

  async function read(open: Open): Promise<Run | undefined> {
    let wasRunning = false;
    for await (const event of open(leave.signal)) {
      if (event.event === "stopped") {
        const goesOn = isRestarting(event.data) || (resumes && event.data.error?.details?.serverStopped);
        return wasRunning && goesOn ? undefined : event.data;
      }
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

  /** The log is read first, as somebody may have cancelled the run meanwhile. */
  async function goOn(id: string): Promise<Run | undefined> {
    const stopped = await read(openLog(client, id, after, true));
    if (!resumes || stopped?.status !== "interrupted" || signal?.aborted) return stopped;
    return read(openResumed(client, id, { after, detach: stopped.detached, secrets: watching.secrets }));
  }

  async function reconnect({ id }: Run): Promise<Run> {
    sayLost();
    let lostAt = Date.now();
    while (Date.now() - lostAt < RECONNECT_PATIENCE_MS[target.kind]) {
      const known = run;
      await pause(RECONNECT_MS, leave.signal);
      const stopped = await goOn(id).catch((thrown) => {
        if (!TangleError.from(thrown).retryable) throw thrown;
      });
      if (stopped) return stopped;
      // Each connection begins with the run, so the engine was back for a while.
      if (run !== known) lostAt = Date.now();
    }
    const waiting = { nextStep: "It goes on when its engine is back.", fix: `tangle runs wait ${id}` };
    throw streamInterrupted(`run ${id} ended`, run?.detached ? waiting : toResume(id));
  }

  function afterBreak(): Promise<Run> {
    leave.signal.throwIfAborted();
    if (!run) throw streamInterrupted("the run began", { fix: "tangle runs list" });
    if (run.detached || resumes) return reconnect(run);
    throw streamInterrupted("the run ended", toResume(run.id));
  }

  signal?.throwIfAborted();
  signal?.addEventListener("abort", cancel);
  if (ownsRun) process.on("SIGHUP", detach);
  try {
    const stopped = (await read(watching.open)) ?? (await afterBreak());
    if (follow && target.kind === "remote" && !signal?.aborted) awaitedServers.set(target.baseUrl, sayLost);
    return stopped;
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
  const { follow, after, secrets } = request;
  return watch(client, { open, follow, after, secrets, isOwner: true }, watcher);
}

export function resumeRun<Event>(
  client: Client,
  id: string,
  body: ResumeRunInput,
  watcher: RunWatcher<Event> = {},
): Promise<Run> {
  const { follow, after, secrets } = body;
  return watch(client, { open: openResumed(client, id, body), follow, after, secrets, isOwner: true }, watcher);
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
