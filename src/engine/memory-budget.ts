import { addAbortListener } from "node:events";
import { TangleError } from "../base/errors.ts";

/** The queue is limited because each waiting request holds a connection's buffers. */
const MAX_WAITING = 128;
/** How long to wait in a queue that does not move. */
const MAX_WAIT_MS = 120_000;
const WORTH_COLLECTING_BYTES = 16 * 1024 * 1024;

interface Waiter {
  bytes: number;
  timer: Timer;
  admit(): void;
}

const busy = (): TangleError =>
  new TangleError("CAPACITY_EXHAUSTED", "Too many large requests are being handled", {
    nextStep: "Try again soon.",
    details: { retryAfter: 2 },
  });

/** A fixed number of bytes, from which requests reserve before they read a body into memory. */
export class MemoryBudget {
  private readonly waiting = new Set<Waiter>();

  constructor(private freeBytes: number) {}

  /** Resolves once there is room, which the caller must `release`. A small one may overtake a large one that waits. */
  async reserve(bytes: number, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (bytes <= this.freeBytes) {
      this.freeBytes -= bytes;
      return;
    }
    if (this.waiting.size >= MAX_WAITING) throw busy();
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const giveUp = (): void => {
      if (this.waiting.delete(waiter)) reject(signal.reason ?? busy());
    };
    const timer = setTimeout(giveUp, MAX_WAIT_MS);
    const waiter = { bytes, timer, admit: resolve };
    using _listener = addAbortListener(signal, giveUp);
    this.waiting.add(waiter);
    await promise.finally(() => clearTimeout(timer));
  }

  release(bytes: number): void {
    this.freeBytes += bytes;
    const waitedBefore = this.waiting.size;
    for (const waiter of this.waiting) {
      if (waiter.bytes > this.freeBytes) continue;
      this.freeBytes -= waiter.bytes;
      this.waiting.delete(waiter);
      waiter.admit();
    }
    if (this.waiting.size < waitedBefore) for (const { timer } of this.waiting) timer.refresh();
    // Left to itself, the collector lets several dead bodies pile up.
    if (bytes >= WORTH_COLLECTING_BYTES) setTimeout(() => Bun.gc(true));
  }
}
