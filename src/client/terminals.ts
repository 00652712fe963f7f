import type { RunningTerminal, SessionSummary, TerminalSize, TerminalStatus } from "../api/terminal.ts";
import type { InteractiveRequestInput } from "../api/terminal-requests.ts";
import { TangleError } from "../base/errors.ts";
import type { Client } from "./client.ts";
import { locateRuntime, locateSandbox } from "./sandboxes.ts";

const interactivePath = (sessionId: string): string => `agents/sessions/${encodeURIComponent(sessionId)}/interactive`;

/** Starts an agent's own interface, in a new session unless one is named. */
export async function startInteractive(
  client: Client,
  box: string,
  { sessionId = `int-${crypto.randomUUID()}`, ...body }: InteractiveRequestInput & { sessionId?: string },
): Promise<TerminalStatus> {
  const path = `${await locateRuntime(client, box)}/${interactivePath(sessionId)}`;
  // Another host's reply may name neither.
  return { sandboxId: box, sessionId, ...(await client.json<object>("POST", path, { body })) } as TerminalStatus;
}

export async function startShell(client: Client, box: string, size?: TerminalSize): Promise<RunningTerminal> {
  return client.json("POST", `${await locateRuntime(client, box)}/terminals`, { body: { ...size } });
}

export async function getTerminal(client: Client, box: string, sessionId: string): Promise<TerminalStatus> {
  return client.json("GET", `${await locateSandbox(client, box)}/runtime/${interactivePath(sessionId)}`);
}

export async function listSessions(client: Client, box: string): Promise<SessionSummary[]> {
  const path = `${await locateSandbox(client, box)}/runtime/agents/sessions`;
  return (await client.json<{ sessions: SessionSummary[] }>("GET", path)).sessions;
}

/** The running terminal that `sessionId` names, or else the sandbox's only one. */
export async function findTerminal(client: Client, box: string, sessionId?: string): Promise<TerminalStatus> {
  const sessions = await listSessions(client, box);
  const wanted = sessions.filter((session) => session.sessionId === (sessionId ?? session.sessionId));
  const [only, ...others] = wanted.filter(({ kind, state }) => kind !== "headless" && state === "running");
  if (only && others.length === 0) return getTerminal(client, box, only.sessionId);
  if (only) {
    throw new TangleError("USAGE", `${box} has ${others.length + 1} terminals running`, {
      cause: `they are ${[only, ...others].map((one) => `${one.sessionId} (${one.harness ?? "shell"})`).join(", ")}`,
      nextStep: "Choose one with --session.",
    });
  }
  const latest = wanted.at(-1);
  if (sessionId && !latest) {
    throw new TangleError("NOT_FOUND", `${box} has no session ${sessionId}`, { fix: `tangle agent sessions ${box}` });
  }
  throw new TangleError("NOT_FOUND", `${sessionId ? `Session ${sessionId}` : box} has no terminal running`, {
    nextStep: latest ? "Open the conversation in a new one." : "Start one.",
    fix: `tangle agent prompt ${box} "<prompt>" --interactive${latest ? ` --session ${latest.sessionId}` : ""}`,
  });
}
