// Handing seats to nodes, and moving to the next when one fails or reaches its usage limit.

import { setTimeout as sleep } from "node:timers/promises";
import { ACCOUNT_ID } from "../../api/logins.ts";
import { resetTimeIn } from "../../api/usage-limit.ts";
import { errnoOf, messageOf, TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import type { AgentNode } from "../../formats/graph/graph.ts";
import { type ResolvedSeat, type SeatRequest, SeatResolver, type SeatServices } from "./resolver.ts";

/** How long a seat rests after each limit that gives no reset time. One limit more than these retires it. */
const RESTS_MS = [15_000, 60_000, 5 * 60_000, 20 * 60_000, 60 * 60_000];
/** A timer stands still while the machine sleeps, so the clock is read again this often. */
const CLOCK_CHECK_MS = 30_000;
/** Waiting does not mend these, but another seat may. */
const SEAT_BROKEN = /^(PROVIDER_AUTH|PROVIDER_BILLING|CREDENTIALS_MISSING|HARNESS_UNAVAILABLE|MODEL_UNKNOWN)$/;

export interface SeatPool {
  /** The best seat that is not at its limit, which is `preferred` (a label) if it can be. Waits while all are. */
  take(
    node: AgentNode,
    terms: { preferred?: string; signal: AbortSignal; onWait(until: Date): void },
  ): Promise<ResolvedSeat>;
  /** Takes note of a failed turn, and says whether to `take` again. */
  recover(node: AgentNode, seat: ResolvedSeat, failure: TangleError): Promise<boolean>;
}

/** What has gone wrong on a seat. Every node that uses it shares this. */
interface SeatHealth {
  limits: number;
  /** Infinite once it is retired. */
  freeAt: number;
  failure?: TangleError;
  signedInAt?: number;
}

function noteLimit(health: SeatHealth, { summary }: TangleError): void {
  const now = Date.now();
  // Parallel turns hit the same limit, which must count only once.
  if (health.freeAt > now) return;
  const restMs = RESTS_MS[health.limits++];
  const resetAt = resetTimeIn(summary, now) ?? 0;
  if (restMs === undefined) health.freeAt = Number.POSITIVE_INFINITY;
  else health.freeAt = resetAt > now ? resetAt : now + restMs;
}

/** Refuses, before anything is spent, if a node has no seat. */
export async function findSeats(nodes: AgentNode[], options: SeatRequest, help: SeatServices): Promise<SeatPool> {
  const resolver = new SeatResolver(options, help);
  for (const node of nodes) await resolver.seatsOf(node);

  const healthByLabel = new Map<string, SeatHealth>();
  const takenAt = new WeakMap<ResolvedSeat, number>();
  const healthOf = ({ label }: ResolvedSeat): SeatHealth => healthByLabel.getOrInsert(label, { limits: 0, freeAt: 0 });
  const firstFreeAt = (seats: ResolvedSeat[]): number => Math.min(...seats.map((seat) => healthOf(seat).freeAt));

  /** A login that is rejected again after it was renewed is not worth another turn. */
  async function renewLogin(seat: ResolvedSeat, failure: TangleError): Promise<boolean> {
    const health = healthOf(seat);
    const usedNewLogin = (takenAt.get(seat) ?? Date.now()) >= (health.signedInAt ?? Number.POSITIVE_INFINITY);
    if (usedNewLogin || !(await resolver.signIn(failure))) return false;
    health.signedInAt ??= Date.now();
    return true;
  }

  return {
    async take(node, { preferred, signal, onWait }) {
      for (let announced = 0; ; ) {
        signal.throwIfAborted();
        const seats = await resolver.seatsOf(node);
        const now = Date.now();
        const free = seats.filter((seat) => healthOf(seat).freeAt <= now);
        const best = free.find(({ label }) => label === preferred) ?? free[0];
        if (best) {
          const seat = { ...best };
          takenAt.set(seat, now);
          return seat;
        }
        const until = firstFreeAt(seats);
        if (!Number.isFinite(until)) throw healthOf(seats[0] as ResolvedSeat).failure;
        if (until !== announced) onWait(new Date(until));
        announced = until;
        await sleep(Math.min(until - now, CLOCK_CHECK_MS), undefined, { signal }).catch(() => {});
      }
    },

    async recover(node, seat, failure) {
      const health = healthOf(seat);
      if (failure.code === "PROVIDER_RATE_LIMITED") noteLimit(health, failure);
      else if (!SEAT_BROKEN.test(failure.code)) return false;
      else if (await renewLogin(seat, failure)) return true;
      else health.freeAt = Number.POSITIVE_INFINITY;
      health.failure = failure;
      resolver.forgetAccount(seat.backend.type);
      const goesOn = Number.isFinite(firstFreeAt(await resolver.seatsOf(node)));
      if (goesOn) help.warn?.(`${node.id} cannot use ${seat.label} now. ${failure.summary}`);
      return goesOn;
    },
  };
}

// --seat-command is the user's program that says which account an agent is to use.

const COMMAND_TIMEOUT_S = 30;
const MAX_OUTPUT_BYTES = 65_536;

type Place = { cwd?: string; env?: Record<string, string | undefined> };

async function outputOf(argv: string[], { cwd, env }: Place, signal: AbortSignal): Promise<[number, string, string]> {
  const limits = { maxBuffer: MAX_OUTPUT_BYTES, killSignal: "SIGKILL", signal } as const;
  const child = Bun.spawn(argv, { cwd, env, stdio: ["ignore", "pipe", "pipe"], ...limits });
  // Something that it started may hold the pipes open after it has been killed.
  const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  return Promise.race([Promise.all([child.exited, child.stdout.text(), child.stderr.text()]), aborted]);
}

export async function askForAccount(argv: string[], signal?: AbortSignal, place: Place = {}): Promise<string> {
  const refusal = (what: string, cause?: string): TangleError =>
    new TangleError("USAGE", `The seat command ${what}`, {
      cause,
      nextStep: "--seat-command names one program, with no arguments. It must print an account id and exit 0.",
      fix: shellJoin(argv),
    });
  const deadline = AbortSignal.timeout(COMMAND_TIMEOUT_S * 1000);
  const [exitCode, stdout, stderr] = await outputOf(argv, place, AbortSignal.any([deadline, signal ?? deadline])).catch(
    (thrown) => {
      signal?.throwIfAborted();
      if (deadline.aborted) throw refusal(`did not finish in ${COMMAND_TIMEOUT_S} s`);
      throw refusal("cannot be run", errnoOf(thrown) === "ENOENT" ? `there is no ${argv[0]}` : messageOf(thrown));
    },
  );
  if (exitCode !== 0) throw refusal(`ended with exit code ${exitCode}`, stderr.trim().slice(-500) || undefined);
  const account = stdout.trim();
  // What it printed is not quoted, as it may be a credential.
  if (!ACCOUNT_ID.pattern.test(account)) throw refusal("printed no account id", `one is ${ACCOUNT_ID.expected}`);
  return account;
}
