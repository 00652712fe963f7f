// How often a user may ask, how large each route's body may be, and how many large ones are read at once.
import { TangleError } from "../../base/errors.ts";
import { limitJsonValues } from "../../engine/json-size.ts";
import { MemoryBudget } from "../../engine/memory-budget.ts";
import type { ServerSettings } from "./settings.ts";

const MINUTE_MS = 60_000;

/** A token bucket for each user or address, which holds a minute's requests and refills evenly. */
export class RateLimit {
  /** When each bucket will be full again. */
  private readonly fullAt = new Map<string, number>();

  private sweptAt = 0;

  constructor(
    private readonly perMinute: number,
    /** Completes "This server takes so many a minute …". */
    private readonly whose: string,
  ) {}

  /** Counts one request, or throws with the seconds to wait in `details.retryAfter`. */
  take(name: string): void {
    const now = performance.now();
    const owedMs = Math.max((this.fullAt.get(name) ?? 0) - now, 0) + MINUTE_MS / this.perMinute;
    if (owedMs > MINUTE_MS) {
      const retryAfter = Math.ceil((owedMs - MINUTE_MS) / 1000);
      throw new TangleError("QUOTA_EXCEEDED", "Too many requests", {
        cause: `this server takes ${this.perMinute} a minute ${this.whose}`,
        nextStep: `Try again in ${retryAfter} s.`,
        details: { retryAfter },
      });
    }
    this.fullAt.set(name, now + owedMs);
    if (now - this.sweptAt < MINUTE_MS) return;
    // Addresses are without number, so full buckets are forgotten.
    this.sweptAt = now;
    for (const [other, at] of this.fullAt) if (at < now) this.fullAt.delete(other);
  }
}

const MIB = 1024 * 1024;
/** A body up to this size never waits. */
const SMALL_BYTES = MIB / 4;
/** Room for the largest prompt with the largest profile. */
const USUAL_MAX_BYTES = 16 * MIB;
/** What a body that is never held whole counts for. */
const STREAMED_BYTES = 4 * MIB;
/** Beyond one body of the largest size, so that it holds up no smaller ones. */
const SPARE_BYTES = 32 * MIB;
const MAX_SILENCE_MS = 30_000;

const UPLOAD = /^PUT \/v1\/sources\/[^/]+$/;
const STDIN_OR_PART = /\/(commands\/[^/]+\/stdin|upload-session\/[^/]+\/parts\/\d+)$/;
/** These carry files, or a run's tasks. */
const LARGE = /\/(files\/(write|edit)|verify(\/task)?|batch\/run|batches\/plan|v1\/runs)$/;

export interface Body {
  stream: ReadableStream<Uint8Array> | null;
  /** Gives its room to those that wait. */
  release(): void;
}

export class Bodies {
  private readonly budget: MemoryBudget;

  constructor(private readonly limits: Pick<ServerSettings, "maxBodyBytes" | "maxUploadBytes">) {
    this.budget = new MemoryBudget(limits.maxBodyBytes + SPARE_BYTES);
  }

  /**
   * The request's body, which fails once it passes the route's limit. One that declares more is refused unread.
   * A large one is left on the wire until there is room for it.
   */
  open({ headers, body }: Request, route: string, signal: AbortSignal): Body {
    const { maxBodyBytes, maxUploadBytes } = this.limits;
    const isStreamed = UPLOAD.test(route) || STDIN_OR_PART.test(route);
    const operatorsLimit = UPLOAD.test(route) ? maxUploadBytes : maxBodyBytes;
    const maxBytes = isStreamed || LARGE.test(route) ? operatorsLimit : Math.min(operatorsLimit, USUAL_MAX_BYTES);
    const tooLarge = (): TangleError =>
      new TangleError("LIMIT_EXCEEDED", "The request is too large", {
        cause: `this server takes up to ${maxBytes / MIB} MiB here`,
        nextStep:
          maxBytes < operatorsLimit ? "Send less." : "Send less, or ask the server's operator to raise the limit.",
      });
    const expectedBytes = Number(headers.get("content-length")) || maxBytes;
    if (expectedBytes > maxBytes) throw tooLarge();
    if (!body) return { stream: null, release() {} };

    const { budget } = this;
    const reader = body.getReader();
    const countValues = isStreamed ? undefined : limitJsonValues();
    const done = new AbortController();
    let seenBytes = 0;
    let reservedBytes = 0;

    async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
      const { value: chunk } = await (reservedBytes > 0 ? inTime(reader.read()) : reader.read());
      if (!chunk) return controller.close();
      seenBytes += chunk.length;
      if (seenBytes > maxBytes) throw tooLarge();
      if (seenBytes > SMALL_BYTES && reservedBytes === 0) {
        const bytes = isStreamed ? STREAMED_BYTES : expectedBytes;
        await budget.reserve(bytes, AbortSignal.any([signal, done.signal]));
        reservedBytes = bytes;
        if (done.signal.aborted) release();
      }
      countValues?.(chunk);
      controller.enqueue(chunk);
    }

    function release(): void {
      done.abort();
      budget.release(reservedBytes);
      reservedBytes = 0;
    }
    return { stream: new ReadableStream({ pull }, { highWaterMark: 0 }), release };
  }
}

/** A sender that has gone quiet must not keep its room. */
async function inTime<T>(reading: Promise<T>): Promise<T> {
  const silence = Promise.withResolvers<never>();
  const stalled = `The request sent nothing for ${MAX_SILENCE_MS / 1000} s`;
  const timer = setTimeout(() => silence.reject(new TangleError("TIMEOUT", stalled)), MAX_SILENCE_MS);
  return Promise.race([reading, silence.promise]).finally(() => clearTimeout(timer));
}
