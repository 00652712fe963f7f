import type { LogEvent } from "../../api/process.ts";

const KEPT_CHARACTERS = 2 ** 20;
/** Counted for each piece, so that a flood of tiny ones is bounded too. */
const PIECE_COST = 32;

const costOf = ({ data }: LogEvent): number => ("data" in data ? data.data.length : 0) + PIECE_COST;

/** The latest output of one process. A slow reader misses some, and never holds the process up. */
export class ProcessLog {
  private readonly events: LogEvent[] = [];
  private readonly decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  private readonly waiting = new Set<() => void>();
  private droppedCount = 0;
  private cost = 0;

  write(bytes: Uint8Array | undefined, from: "stdout" | "stderr"): void {
    const data = this.decoders[from].decode(bytes, { stream: bytes !== undefined });
    if (data) this.add({ event: from, data: { data, timestamp: Date.now() } });
  }

  end(ending: Extract<LogEvent, { event: "exit" }>["data"]): void {
    for (const from of ["stdout", "stderr"] as const) this.write(undefined, from);
    this.add({ event: "exit", data: ending });
  }

  async *follow(signal: AbortSignal): AsyncGenerator<LogEvent> {
    for (let next = 0; ; ) {
      signal.throwIfAborted();
      if (next < this.droppedCount) {
        next = this.droppedCount;
        yield { event: "dropped", data: {} };
        continue;
      }
      const event = this.events[next - this.droppedCount];
      if (!event) await this.changed(signal);
      else {
        next++;
        yield event;
        if (event.event === "exit") return;
      }
    }
  }

  private async changed(signal: AbortSignal): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const wake = (): void => resolve();
    this.waiting.add(wake);
    signal.addEventListener("abort", wake);
    await promise;
    this.waiting.delete(wake);
    signal.removeEventListener("abort", wake);
  }

  private add(event: LogEvent): void {
    this.events.push(event);
    this.cost += costOf(event);
    for (; this.cost > KEPT_CHARACTERS; this.droppedCount++) this.cost -= costOf(this.events.shift() as LogEvent);
    for (const wake of this.waiting) wake();
  }
}
