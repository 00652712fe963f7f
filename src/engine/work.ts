import { once } from "node:events";
import type { TangleError } from "../base/errors.ts";

/** Counts what is in flight, so that its owner knows when it is idle, and can end it all when it must. */
export class Work {
  private readonly pending = new Set<Promise<unknown>>();
  private readonly stopping = new AbortController();
  private readonly costly = new Set<Promise<unknown>>();
  private isDraining = false;
  lastActiveAt = Date.now();

  get count(): number {
    return this.pending.size;
  }

  get signal(): AbortSignal {
    return this.stopping.signal;
  }

  track<T>(task: Promise<T>): Promise<T> {
    const forget = (): void => {
      this.pending.delete(task);
      this.lastActiveAt = Date.now();
    };
    this.pending.add(task);
    task.then(forget, forget);
    return task;
  }

  /** As `track`, for work that a stop should wait for, as it would be done again: a turn, or a graph's command. */
  trackCostly<T>(task: Promise<T>): Promise<T> {
    const forget = (): boolean => this.costly.delete(task);
    this.costly.add(task);
    task.then(forget, forget);
    return this.track(task);
  }

  /** Call it before costly work. What began during a drain would be cut, so it is left to the next engine. */
  async holdIfDraining(signal: AbortSignal): Promise<void> {
    if (!this.isDraining) return;
    const stopped = AbortSignal.any([signal, this.signal]);
    if (!stopped.aborted) await once(stopped, "abort");
    stopped.throwIfAborted();
  }

  /** Lets no more costly work start, for an engine that is about to stop. Returns how much is still going on. */
  drain(): number {
    this.isDraining = true;
    return this.costly.size;
  }

  cancel(reason?: TangleError): void {
    this.stopping.abort(reason);
  }

  /** Resolves when all that is now in flight has ended, however that was. */
  finished(): Promise<unknown> {
    return Promise.allSettled(this.pending);
  }
}
