import { TangleError } from "../../base/errors.ts";

const MINUTE_MS = 60_000;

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
