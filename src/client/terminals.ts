// Starting and finding a sandbox's terminals, and connecting to one.
import type {
  ControlFrame,
  ExitedTerminal,
  InteractiveRequestInput,
  SessionSummary,
  TerminalSize,
  TerminalStatus,
  ViewerFrame,
} from "../api/terminal.ts";
import { TangleError } from "../base/errors.ts";
import { proxyFor } from "../base/user-proxy.ts";
import { call } from "./call.ts";
import type { Client } from "./client.ts";
import { keyToSend } from "./remote-transport.ts";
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

export interface TerminalSocket extends Disposable {
  /** How the terminal ended, or nothing if the connection was lost first. */
  closed: Promise<ExitedTerminal | undefined>;
  send(frame: ViewerFrame): void;
}

export async function connectTerminal(
  { target }: Client,
  streamUrl: string,
  size: TerminalSize,
  onOutput: (text: string) => void,
): Promise<TerminalSocket> {
  const url = new URL(streamUrl.replace(/^ws/, "http"));
  // A link of ours carries its own token. The user's key goes only to the host that it is for.
  const isKeysHost = target.kind === "remote" && url.origin === new URL(target.baseUrl).origin;
  const key = isKeysHost && !url.searchParams.has("token") ? await keyToSend(target) : undefined;
  const protocols = key ? [`bearer.${Buffer.from(key).toString("base64url")}`] : [];
  // Unlike fetch, a WebSocket does not read the proxy variables itself.
  const proxy = target.kind === "remote" ? proxyFor(url, target.env)?.href : undefined;
  const socket = new WebSocket(streamUrl, { protocols, proxy });
  const closed = Promise.withResolvers<ExitedTerminal | undefined>();
  const decoder = new TextDecoder();
  const early: ViewerFrame[] = [{ type: "init", ...size }];
  const send = (frame: ViewerFrame): void => {
    if (socket.readyState === WebSocket.CONNECTING) early.push(frame);
    else if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(frame));
  };
  socket.onopen = () => early.splice(0).forEach(send);
  socket.onmessage = ({ data }) => {
    if (typeof data !== "string") return onOutput(decoder.decode(data, { stream: true }));
    const frame = JSON.parse(data) as ControlFrame;
    if (frame.type === "exit") closed.resolve(frame);
  };
  socket.onclose = () => closed.resolve(undefined);
  const hangUp = (): void => {
    socket.onmessage = null;
    socket.close();
  };
  return { closed: closed.promise, send, [Symbol.dispose]: hangUp };
}
