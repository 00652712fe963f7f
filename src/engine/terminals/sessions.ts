// What is known of a sandbox's sessions and terminals, alive or not.

import type { ExitedTerminal, SessionSummary, TerminalStatus } from "../../api/terminal.ts";
import { addCost } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import type { ExecutionRecord, Store } from "../store/store.ts";
import { liveIn } from "./index.ts";

export type TerminalExecution = ExecutionRecord & Required<Pick<ExecutionRecord, "terminal">>;

const isTerminal = (execution: ExecutionRecord): execution is TerminalExecution => execution.terminal !== undefined;

export function describeExited({ terminal, ...execution }: TerminalExecution): ExitedTerminal {
  const { ending = { reason: "lost" }, ...opening } = terminal;
  const { id: incarnationId, sandboxId, sessionId, usage, costUsd } = execution;
  const spend = opening.harness && { usage: usage.totalTokens > 0 || costUsd !== null ? usage : undefined, costUsd };
  return { state: "exited", sandboxId, sessionId, incarnationId, ...opening, ...ending, ...spend };
}

/** The session's latest terminal. */
export function terminalStatus({ executions }: Store, sandboxId: string, sessionId: string): TerminalStatus {
  const live = liveIn(sandboxId, sessionId);
  if (live) return live.status;
  const terminals = executions.where("sandboxId", sandboxId).filter(isTerminal);
  const latest = terminals.findLast((execution) => execution.sessionId === sessionId);
  if (latest) return describeExited(latest);
  throw new TangleError("NOT_FOUND", `There is no terminal for session ${sessionId}`, {
    fix: `tangle agent sessions ${sandboxId}`,
  });
}

/** Oldest first. A shell is listed only while it runs. */
export function listSessions({ executions, sessions }: Store, sandboxId: string): SessionSummary[] {
  const bySession = Map.groupBy(executions.where("sandboxId", sandboxId), ({ sessionId }) => sessionId);
  return [...bySession].flatMap(([sessionId, runs]): SessionSummary | [] => {
    const session = sessions.get(`${sandboxId}/${sessionId}`);
    const live = liveIn(sandboxId, sessionId);
    if (!session && !live) return [];
    const latest = runs.at(-1) as ExecutionRecord;
    return {
      sessionId,
      kind: !session ? "shell" : isTerminal(latest) ? "interactive" : "headless",
      state: isTerminal(latest) && !live ? describeExited(latest).reason : latest.status,
      harness: session?.harness,
      model: session?.model,
      costUsd: runs.map(({ costUsd }) => costUsd).reduce(addCost),
      viewers: live?.console.viewerCount,
      webUrl: live?.status.webUrl,
    };
  });
}
