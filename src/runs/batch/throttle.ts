import { availableParallelism, totalmem } from "node:os";

/** The largest agent and a check beside it. */
const BYTES_PER_EXECUTION = 700 * 1024 * 1024;
/** Agents spend most of their time waiting for the model. */
const EXECUTIONS_PER_CORE = 2;
const MAX_USUAL_CONCURRENCY = 32;

export function usualConcurrency(): number {
  // macOS counts its file cache as used.
  const memory = process.platform === "darwin" ? totalmem() / 2 : process.availableMemory();
  const fits = Math.min(availableParallelism() * EXECUTIONS_PER_CORE, Math.floor(memory / BYTES_PER_EXECUTION));
  return Math.max(1, Math.min(fits, MAX_USUAL_CONCURRENCY));
}

/** How many executions may run at once: halved when the provider says 429, and won back one at a time. */
export class Throttle {
  limit: number;
  /** Counts the cuts. A 429 to an execution from before the last cut says nothing about the present limit. */
  private round = 0;
  private running = 0;
  private untroubled = 0;
  private changed = Promise.withResolvers<void>();

  constructor(private readonly ceiling: number) {
    this.limit = ceiling;
  }

  /** Waits for room. `slowDown` says whether it lowered the limit. */
  async enter(): Promise<{ slowDown(): boolean; leave(): void }> {
    while (this.running >= this.limit) await this.changed.promise;
    this.running++;
    const { round } = this;
    let troubled = false;
    return {
      slowDown: () => {
        troubled = true;
        this.untroubled = 0;
        if (round !== this.round || this.limit === 1) return false;
        this.round++;
        this.limit = Math.floor(this.limit / 2);
        return true;
      },
      leave: () => {
        this.running--;
        if (!troubled && ++this.untroubled >= this.limit) {
          this.limit = Math.min(this.ceiling, this.limit + 1);
          this.untroubled = 0;
        }
        this.changed.resolve();
        this.changed = Promise.withResolvers<void>();
      },
    };
  }

  async drained(): Promise<void> {
    while (this.running > 0) await this.changed.promise;
  }
}
