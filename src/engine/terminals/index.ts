// The terminals that are alive in this engine. Light to import: the emulator loads with the first of them.

import type { RunningTerminal } from "../../api/terminal.ts";
import { TangleError } from "../../base/errors.ts";
import type { Console } from "./console.ts";

/** A shell has no `harness`. */
export interface LiveTerminal extends Pick<RunningTerminal, "sandboxId" | "sessionId" | "harness"> {
  status: RunningTerminal;
  console: Console;
  /** Resolves once its processes are gone and its ending is recorded. */
  end(reason: TangleError): Promise<void>;
}

const live = new Set<LiveTerminal>();

/** Counts the terminal as alive until the result is disposed of. */
export function registerTerminal(terminal: LiveTerminal): Disposable {
  live.add(terminal);
  return { [Symbol.dispose]: () => void live.delete(terminal) };
}

/** Agents' interfaces and shells, oldest first. */
export const liveTerminals = (sandboxId: string): LiveTerminal[] =>
  [...live].filter((terminal) => terminal.sandboxId === sandboxId);

export const liveAgents = (sandboxId: string): LiveTerminal[] => liveTerminals(sandboxId).filter((one) => one.harness);

export const liveIn = (sandboxId: string, sessionId: string): LiveTerminal | undefined =>
  liveTerminals(sandboxId).find((terminal) => terminal.sessionId === sessionId);

/** Ends one session's terminal, or all of the sandbox's, and waits for them. Returns how many there were. */
export async function endTerminals(sandboxId: string, cause = "it was stopped", sessionId?: string): Promise<number> {
  const terminals = liveTerminals(sandboxId).filter((one) => one.sessionId === (sessionId ?? one.sessionId));
  const reason = new TangleError("CANCELLED", "The terminal was closed", { cause });
  await Promise.all(terminals.map((terminal) => terminal.end(reason)));
  return terminals.length;
}

/** A session takes one turn or terminal at a time. */
export function refuseIfInTerminal(sandboxId: string, sessionId: string): void {
  if (!liveIn(sandboxId, sessionId)) return;
  throw new TangleError("IN_PROGRESS", `Session ${sessionId} is open in a terminal`, {
    nextStep: "Attach to it, and quit the agent there to free the session.",
    fix: `tangle agent attach ${sandboxId} --session ${sessionId}`,
  });
}
