import type { InteractiveRequestInput, SessionSummary, TerminalStatus } from "../api/terminal.ts";
import { TangleError } from "../base/errors.ts";
import { call } from "./call.ts";
import type { Client } from "./client.ts";
import { locateRuntime, locateSandbox } from "./sandboxes.ts";

const INTERACTIVE = "/v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive";

/** Starts an agent's own interface, in a new session unless one is named. */
export async function startInteractive(
  client: Client,
  box: string,
  { sessionId = `int-${crypto.randomUUID()}`, ...body }: InteractiveRequestInput & { sessionId?: string },
): Promise<TerminalStatus> {
  const params = { ...(await locateRuntime(client, box)), sessionId };
  const terminal = await call(client, `POST ${INTERACTIVE}`, { params, body });
  // Another host's reply may name neither.
  return Object.assign({ sandboxId: box, sessionId }, terminal);
}

export async function getTerminal(client: Client, box: string, sessionId: string): Promise<TerminalStatus> {
  return call(client, `GET ${INTERACTIVE}`, { params: { ...(await locateSandbox(client, box)), sessionId } });
}

export async function listSessions(client: Client, box: string): Promise<SessionSummary[]> {
  const params = await locateSandbox(client, box);
  return (await call(client, "GET /v1/sandboxes/{id}/runtime/agents/sessions", { params })).sessions;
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
