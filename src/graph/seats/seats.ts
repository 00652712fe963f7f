// Which agent, model and login each node runs on.
import { setTimeout as sleep } from "node:timers/promises";
import { isLimitNotice, resetTimeIn } from "../../api/usage-limit.ts";
import { TangleError } from "../../base/errors.ts";
import type { AgentNode } from "../../formats/graph/graph.ts";
import type { Seat, SeatChoices, SeatHelp } from "./resolver.ts";
import { SeatFinder } from "./resolver.ts";

/** How long a seat rests after each limit that gives no reset time. One limit more than these retires it. */
const RESTS_MS = [15_000, 60_000, 5 * 60_000, 20 * 60_000, 60 * 60_000];
/** A timer stands still while the machine sleeps, so the clock is read again this often. */
const CLOCK_CHECK_MS = 30_000;
/** Waiting does not mend these, but another seat may. */
const SEAT_BROKEN = /^(PROVIDER_AUTH|PROVIDER_BILLING|CREDENTIALS_MISSING|HARNESS_UNAVAILABLE|MODEL_UNKNOWN)$/;

export interface Seats {
  /** The best seat that is not at its limit, which is `preferred` (a label) if it can be. Waits while all are. */
  take(node: AgentNode, terms: { preferred?: string; signal: AbortSignal; onWait(until: Date): void }): Promise<Seat>;
  /** The failure that an answer stands for, if it is a notice of a usage limit. */
  noticeIn(answer: string): TangleError | undefined;
  /** Takes note of a failed turn, and says whether to `take` again. */
  recover(node: AgentNode, seat: Seat, failure: TangleError): Promise<boolean>;
}

/** What has gone wrong on a seat. Every node that uses it shares this. */
interface Standing {
  limits: number;
  /** Infinite once it is retired. */
  freeAt: number;
  failure?: TangleError;
  signedInAt?: number;
}

function noticeIn(answer: string): TangleError | undefined {
  // A model on a key can say anything, so its words must also name a usage limit or a reset time.
  if (!isLimitNotice(answer) || !(/usage/i.test(answer) || resetTimeIn(answer))) return undefined;
  return new TangleError("PROVIDER_RATE_LIMITED", "The agent has reached its usage limit", { cause: answer.trim() });
}

function noteLimit(standing: Standing, { summary }: TangleError): void {
  const now = Date.now();
  // Parallel turns meet the same limit.
  if (standing.freeAt > now) return;
  const restMs = RESTS_MS[standing.limits++];
  const resetAt = resetTimeIn(summary, now) ?? 0;
  if (restMs === undefined) standing.freeAt = Number.POSITIVE_INFINITY;
  else standing.freeAt = resetAt > now ? resetAt : now + restMs;
}

/** Refuses, before anything is spent, if a node has no seat. */
export async function findSeats(nodes: AgentNode[], options: SeatChoices, help: SeatHelp): Promise<Seats> {
  const finder = new SeatFinder(options, help);
  for (const node of nodes) await finder.seatsOf(node);

  const standings = new Map<string, Standing>();
  const takenAt = new WeakMap<Seat, number>();
  function standingOf({ label }: Seat): Standing {
    if (!standings.has(label)) standings.set(label, { limits: 0, freeAt: 0 });
    return standings.get(label) as Standing;
  }
  const firstFreeAt = (seats: Seat[]): number => Math.min(...seats.map((seat) => standingOf(seat).freeAt));

  /** A login that is rejected again after it was renewed is not worth another turn. */
  async function renewLogin(seat: Seat, failure: TangleError): Promise<boolean> {
    const standing = standingOf(seat);
    if ((takenAt.get(seat) ?? Date.now()) >= (standing.signedInAt ?? Number.POSITIVE_INFINITY)) return false;
    if (!(await finder.signIn(failure))) return false;
    standing.signedInAt ??= Date.now();
    return true;
  }

  return {
    noticeIn,

    async take(node, { preferred, signal, onWait }) {
      for (let announced = 0; ; ) {
        signal.throwIfAborted();
        const seats = await finder.seatsOf(node);
        const now = Date.now();
        const free = seats.filter((seat) => standingOf(seat).freeAt <= now);
        const best = free.find(({ label }) => label === preferred) ?? free[0];
        if (best) {
          const seat = { ...best };
          takenAt.set(seat, now);
          return seat;
        }
        const until = firstFreeAt(seats);
        if (!Number.isFinite(until)) throw standingOf(seats[0] as Seat).failure;
        if (until !== announced) onWait(new Date(until));
        announced = until;
        await sleep(Math.min(until - now, CLOCK_CHECK_MS), undefined, { signal }).catch(() => {});
      }
    },

    async recover(node, seat, failure) {
      const standing = standingOf(seat);
      if (failure.code === "PROVIDER_RATE_LIMITED") noteLimit(standing, failure);
      else if (!SEAT_BROKEN.test(failure.code)) return false;
      else if (await renewLogin(seat, failure)) return true;
      else standing.freeAt = Number.POSITIVE_INFINITY;
      standing.failure = failure;
      finder.forgetAccount(seat.backend.type);
      const goesOn = Number.isFinite(firstFreeAt(await finder.seatsOf(node)));
      if (goesOn) help.warn?.(`${node.id} cannot use ${seat.label} now. ${failure.summary}`);
      return goesOn;
    },
  };
}
