import type { TangleError } from "../base/errors.ts";

/** Counts what is in flight, so that its owner knows when it is idle, and can end it all when it must. */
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

  cancel(reason?: TangleError): void {
    this.stopping.abort(reason);
  }

  /** Resolves when all that is now in flight has ended, however that was. */
  finished(): Promise<unknown> {
    return Promise.allSettled(this.pending);
  }
}
