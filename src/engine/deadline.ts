import type { TangleError } from "../base/errors.ts";

/** Runs `work` with a signal that aborts with `parent`, or after `ms` with `expired` or the error that it builds. */
export async function withDeadline<T>(
  parent: AbortSignal,
  ms: number,
  expired: TangleError | (() => TangleError),
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(typeof expired === "function" ? expired() : expired), ms);
  try {
    return await work(AbortSignal.any([parent, deadline.signal]));
  } finally {
    clearTimeout(timer);
  }
}

export const inSeconds = (ms: number): string => `${Number((ms / 1000).toFixed(ms < 10_000 ? 1 : 0))} s`;
