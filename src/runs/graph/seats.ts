// Finding a run's seats in the engine, with the help of the terminal that watches it.
import { SelectBackend } from "../../api/prompt.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context } from "../../engine/engine.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import type { Terms } from "../../graph/run/entries.ts";
import { agentsOf } from "../../graph/run/flow-index.ts";
import type { RunState } from "../../graph/run/state.ts";
import { askForAccount } from "../../graph/seats/command.ts";
import { findSeats, type Seats } from "../../graph/seats/seats.ts";
import type { ActiveRun } from "../kind.ts";
import { type GraphShapes, validRequest } from "./spec.ts";

const DETACHED_CHECK_MS = 1000;

/** A server's users do not own its machine, so it runs no program of theirs and lends them no login. */
export function refuseOnServer({ remote }: Pick<Context, "remote">, { seats = {} }: Terms = {}): void {
  const field = Object.keys(seats).find((key) => key !== "seat");
  if (remote && field) throw new TangleError("VALIDATION_ERROR", `A server does not take seats.${field}`);
}

/** `signedIn` resolves when the terminal next says that it has signed in. */
export function seatsOf(run: ActiveRun<GraphShapes>, state: RunState, signedIn: () => Promise<void>): Promise<Seats> {
  const { context, record, input, secrets } = run;
  const { remote, caller, signal } = context;
  const { canSignIn, seatCommand } = input?.shell ?? {};
  const printed = new Map(Object.entries(seatCommand?.printed ?? {}));

  /** Closing the terminal detaches the run, which then goes on without the login. */
  async function login(harness: string, account?: string): Promise<void> {
    if (record.detached) return;
    const answered = signedIn().then(() => true);
    run.log({ event: "login.needed", data: { harness, account } });
    while (!record.detached && !(await Promise.race([answered, Bun.sleep(DETACHED_CHECK_MS)]))) signal.throwIfAborted();
  }

  // A run that is over needs no agent to say how it ended.
  const agents = state.walk.top.ending ? [] : agentsOf(state.plan.graph);
  // The first format let a client write anything into a run on a server.
  const options = remote ? { seat: state.seats.seat } : state.seats;
  return findSeats(
    agents,
    { ...options, runtime: state.plan.runtime, secretValues: secrets },
    {
      select: async (request) => previewBackend(context, validRequest(SelectBackend, request)),
      async askForAccount(argv, harness) {
        const known = printed.get(harness);
        printed.delete(harness);
        return known ?? askForAccount(argv, signal, seatCommand ?? { env: { ...caller } });
      },
      login: canSignIn && !remote ? login : undefined,
      warn: (message) => run.log({ event: "warning", data: { message } }),
    },
  );
}
