import type { TangleError } from "../base/errors.ts";

/** Counts what is in flight, so that the engine knows when it may exit, and can end it all when it must. */
export class Work {
  private readonly pending = new Set<Promise<unknown>>();
  private readonly stopping = new AbortController();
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

  /** Cancels everything, and waits up to `graceMs` for it to record how it ended. */
  async cancelAll(reason: TangleError, graceMs: number): Promise<void> {
    this.stopping.abort(reason);
    await Promise.race([Promise.allSettled(this.pending), Bun.sleep(graceMs)]);
  }
}
