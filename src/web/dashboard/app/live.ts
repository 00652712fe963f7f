// Keeping what is shown current: by asking again, and by following a run's log.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { LogEntry } from "../../../api/run.ts";
import { TangleError } from "../../../base/errors.ts";
import { events } from "./api.ts";
import { createStore } from "./store.ts";

export const POLL_MS = 2000;
const DRAW_MS = 60;

/** A hidden tab asks nothing: a browser has few connections to share, and the engine may then go idle. */
const isVisible = createStore(!document.hidden);
document.addEventListener("visibilitychange", () => isVisible.set(!document.hidden));

const actionCount = createStore(0);
/** After the user has done something: all that is live asks again at once. */
const refresh = (): void => actionCount.set(actionCount.get() + 1);

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Calls `attempt` again and again, until it gives false, a dependency changes or the component goes. */
function useRepeated(
  attempt: (signal: AbortSignal) => Promise<boolean>,
  everyMs: number,
  dependencies: unknown[],
): void {
  // A plain effect would wait for a frame, and a view is several requests deep.
  useLayoutEffect(() => {
    const leave = new AbortController();
    (async () => {
      while (!leave.signal.aborted && (await attempt(leave.signal))) await sleep(everyMs);
    })();
    return () => leave.abort();
  }, dependencies);
}

export interface Loaded<Data> {
  data?: Data;
  error?: TangleError;
}

interface Freshness {
  /** Asks again this often. */
  everyMs?: number;
  /** Asks again when this changes. What it had stays meanwhile. */
  version?: unknown;
}

/** `subject` names what is asked for. A failure that may pass is tried again. */
export function useLoaded<Data>(
  subject: string,
  load: (signal: AbortSignal) => Promise<Data>,
  { everyMs, version }: Freshness = {},
): Loaded<Data> {
  const [state, setState] = useState<Loaded<Data> & { subject?: string }>({});
  const [visible, actions] = [isVisible.use(), actionCount.use()];
  async function attempt(signal: AbortSignal): Promise<boolean> {
    try {
      const data = await load(signal);
      if (!signal.aborted) setState({ subject, data });
      return Boolean(everyMs) && visible;
    } catch (thrown) {
      const error = TangleError.from(thrown);
      const mayPass = error.retryable || /^(CANCELLED|QUOTA_EXCEEDED|INTERNAL)$/.test(error.code);
      if (!signal.aborted) setState((old) => ({ ...(mayPass && old.subject === subject && old), subject, error }));
      return mayPass;
    }
  }
  useRepeated(attempt, everyMs ?? POLL_MS, [subject, version, everyMs, everyMs && visible, everyMs && actions]);
  return state.subject === subject ? state : {};
}

/**
 * Hands each entry of a run's log to `add`, once and in order: every connection starts where the last one ended.
 * Returns whether the log has begun to arrive. The component must be keyed by the run.
 */
export function useLog(id: string, add: (entry: LogEntry) => void): boolean {
  const [draws, setDraws] = useState(0);
  const place = useRef({ after: 0, isDue: false }).current;
  const [visible, actions] = [isVisible.use(), actionCount.use()];
  function drawSoon(): void {
    if (place.isDue) return;
    place.isDue = true;
    setTimeout(() => {
      place.isDue = false;
      setDraws((count) => count + 1);
    }, DRAW_MS);
  }
  async function follow(signal: AbortSignal): Promise<boolean> {
    // What is there already is read whole and drawn once, so that the view does not race through it.
    const isCatchingUp = place.after === 0;
    const query = { after: place.after, follow: visible && !isCatchingUp };
    try {
      for await (const { event, data } of events("GET /v1/runs/{id}/events", { params: { id }, query, signal })) {
        if (signal.aborted) return false;
        if (event !== "log") continue;
        add(data.entry);
        place.after = data.next;
        if (!isCatchingUp) drawSoon();
        if (!isCatchingUp && data.entry.event === "run.status") statusChanges.set(statusChanges.get() + 1);
      }
    } catch {
      // The run's own request shows what is wrong.
      return true;
    }
    if (isCatchingUp) setDraws((count) => count + 1);
    return isCatchingUp && place.after > 0 ? follow(signal) : visible;
  }
  useRepeated(follow, POLL_MS, [id, visible, actions]);
  return draws > 0;
}

/** Counts the times that a followed run has started or stopped. */
export const statusChanges = createStore(0);

export interface Action {
  isBusy: boolean;
  error?: TangleError;
  /** Does nothing while the last one is still going on. */
  run(work: () => Promise<unknown>): Promise<void>;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ isBusy: false });
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (state.isBusy) return;
    setState({ isBusy: true });
    const error = await work().then(() => undefined, TangleError.from);
    setState({ isBusy: false, error });
    refresh();
  }
  return { ...state, run };
}
