// How long the gateway waits for a provider that fails, so that every agent behaves alike.
import type { Refusal } from "./refusals.ts";

const FIRST_WAIT_MS = 500;
const MAX_WAIT_MS = 30_000;
/** An agent would not hold a call open for longer. */
const MAX_ASKED_WAIT_MS = 15 * 60_000;
const BRIEF = { attempts: 7, waitMs: 60_000 };
/** An address that has never answered is more likely wrong than down. */
const ATTEMPTS_TO_REACH = 3;

export interface Circumstances {
  /** In epoch milliseconds. */
  deadline: number;
  /** Somebody else can do better than wait: the agent, for a side call, or a graph that has other seats. */
  isBrief: boolean;
  hasAnswered: boolean;
}

/** The pause before another attempt, after `attempts` have failed, or nothing to give up. */
export function pauseAfter(
  attempts: number,
  refusal: Refusal,
  { deadline, isBrief, hasAnswered }: Circumstances,
): number | undefined {
  const { failure, waitMs: asked, connection } = refusal;
  if (!failure.retryable || (connection && !hasAnswered && attempts >= ATTEMPTS_TO_REACH)) return undefined;
  const own = Math.min(FIRST_WAIT_MS * 2 ** (attempts - 1), MAX_WAIT_MS) * (1 + Math.random() / 4);
  // A provider that keeps asking for no pause is given a growing one.
  const waitMs = asked === undefined ? own : Math.max(asked, Math.min(10 * 1.25 ** attempts, MAX_WAIT_MS));
  if (isBrief && (attempts >= BRIEF.attempts || waitMs > BRIEF.waitMs)) return undefined;
  return waitMs > MAX_ASKED_WAIT_MS || Date.now() + waitMs > deadline ? undefined : waitMs;
}
