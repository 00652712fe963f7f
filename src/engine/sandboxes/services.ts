// The commands, such as a database, that have to be running before a turn or a check.

import { TangleError } from "../../base/errors.ts";
import { clip } from "../../base/format.ts";
import { withDeadline } from "../deadline.ts";
import type { SandboxTemplate } from "../store/templates.ts";
import type { Guest } from "./guest.ts";
import { Script } from "./output.ts";
import { setupFailure } from "./setup.ts";

const READY_TIMEOUT_MINUTES = 2;
const ADVICE = "A service has to listen on a port or a socket, or exit with 0 once it is ready.";

/** They run until their sandbox stops. */
const started = new WeakMap<Guest, Map<number, Promise<void>>>();

async function start(guest: Guest, command: string, signal: AbortSignal): Promise<void> {
  const script = new Script(command, () => {});
  const failure = (what: string): TangleError =>
    setupFailure(script, `The service (${clip(command, 200)}) ${what}`, ADVICE);
  const late = (): TangleError => failure(`was not ready in ${READY_TIMEOUT_MINUTES} minutes`);
  const exitCode = await withDeadline(signal, READY_TIMEOUT_MINUTES * 60_000, late, (cut) =>
    script.run(guest, cut, { service: true }),
  );
  if (exitCode !== 0) throw failure(`failed with exit code ${exitCode}`);
}

/** Starts those that have not been, in order, and waits for each. Returns the failure of one that does not start. */
export async function startServices(
  guest: Guest,
  { services = [] }: SandboxTemplate,
  signal: AbortSignal,
): Promise<TangleError | undefined> {
  const own = started.get(guest) ?? new Map<number, Promise<void>>();
  started.set(guest, own);
  for (const [at, command] of services.entries()) {
    own.set(at, own.get(at) ?? start(guest, command, signal));
    try {
      await own.get(at);
    } catch (error) {
      own.delete(at);
      if (error instanceof TangleError && error.code === "SETUP_FAILED") return error;
      throw error;
    }
  }
  return undefined;
}
