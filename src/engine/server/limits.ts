import { TangleError } from "../../contract/errors.ts";

const MINUTE_MS = 60_000;
const MIB = 1024 * 1024;

/** A token bucket for each user, which holds a minute's requests and refills evenly. */
export class RateLimit {
  /** When each bucket will be full again. */
  private readonly fullAt = new Map<string, number>();

  constructor(private readonly perMinute: number) {}

  /** Counts one request, or throws with the seconds to wait in `details.retryAfter`. */
  take(user: string): void {
    const now = performance.now();
    const owedMs = Math.max((this.fullAt.get(user) ?? 0) - now, 0) + MINUTE_MS / this.perMinute;
    if (owedMs > MINUTE_MS) {
      const retryAfter = Math.ceil((owedMs - MINUTE_MS) / 1000);
      throw new TangleError("QUOTA_EXCEEDED", "Too many requests", {
        cause: `this server takes ${this.perMinute} a minute from each user`,
        nextStep: `Try again in ${retryAfter} s.`,
        details: { retryAfter },
      });
    }
    this.fullAt.set(user, now + owedMs);
  }
}

/** The request's body, which fails once it passes `maxBytes`. One that declares more is refused unread. */
export function boundedBody({ headers, body }: Request, maxBytes: number): ReadableStream<Uint8Array> | null {
  const tooLarge = (): TangleError =>
    new TangleError("LIMIT_EXCEEDED", "The request is too large", {
      cause: `this server takes up to ${maxBytes / MIB} MiB here`,
      nextStep: "Send less, or ask the server's operator to raise the limit.",
    });
  if (Number(headers.get("content-length")) > maxBytes) throw tooLarge();
  let seen = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      seen += chunk.length;
      if (seen > maxBytes) throw tooLarge();
      controller.enqueue(chunk);
    },
  });
  return body?.pipeThrough(counter) ?? null;
}
