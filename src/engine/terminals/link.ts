// Each live terminal's page and socket, behind its token: on a server's port, or else on a loopback port of their own.
import * as v from "valibot";
import { type RunningTerminal, ViewerMessage } from "../../api/terminal.ts";
import { TangleError } from "../../base/errors.ts";
import { isSameToken, newLinkToken } from "../link-token.ts";
import type { Console } from "./console.ts";

const MAX_FRAME_BYTES = 4 * 1024 * 1024;
const BEARER = "bearer.";
const POLICY_VIOLATION = 1008;

interface Shared {
  console: Console;
  token: string;
  pagePath: string;
  socketPath: string;
  labels: { sandbox: string; program: string; session: string };
}

export type Link = Pick<RunningTerminal, "streamUrl" | "webUrl"> & Disposable;

const shared = new Set<Shared>();
let server: Bun.Server<Console> | undefined;
/** The token of each sandbox's web terminal, by its id. */
const shellTokens = new Map<string, string>();
let findShell: ((sandboxId: string) => Promise<RunningTerminal>) | undefined;

const refuse = (status: number, text: string): Response => new Response(`${text}\n`, { status });

const socketOriginOf = (origin: string): string => origin.replace(/^http/, "ws");
const refuseStranger = (): Response => refuse(403, "This address answers only its own page.");

/** Sends the browser on to a shell in the sandbox. */
async function answerShellLink(sandboxId: string, offered: string): Promise<Response> {
  const token = shellTokens.get(sandboxId);
  if (!findShell || !token || !isSameToken(offered, token))
    return refuse(401, "This link is not valid. `tangle sandbox get` prints the present one.");
  try {
    return Response.redirect((await findShell(sandboxId)).webUrl, 303);
  } catch (thrown) {
    const error = TangleError.from(thrown);
    return refuse(error.httpStatus, error.summary);
  }
}

/** Checks the Host header, against DNS rebinding. */
function answerOnLoopback(request: Request, listener: Bun.Server<Console>): Response | Promise<Response | undefined> {
  const ourHosts = [`127.0.0.1:${listener.port}`, `localhost:${listener.port}`];
  if (!ourHosts.includes(request.headers.get("host") ?? "")) return refuseStranger();
  const { pathname, searchParams } = new URL(request.url);
  const sandboxId = pathname.match(/^\/shell\/(\w+)$/)?.[1];
  if (!sandboxId) return answerLink(request, listener);
  // The sandbox may have to start first.
  listener.timeout(request, 0);
  return answerShellLink(sandboxId, searchParams.get("token") ?? "");
}

export const isLinkPath = (path: string): boolean => /^\/(dashboard|terminals)\//.test(path);

/** `publicUrl` is where a proxy in front is reached. Resolves to nothing once the request has become a socket. */
export async function answerLink(
  request: Request,
  listener: Bun.Server<Console>,
  publicUrl?: string,
): Promise<Response | undefined> {
  const { pathname, searchParams } = new URL(request.url);
  const { origin } = new URL(publicUrl ?? request.url);
  // Refuse other web pages, which send their own Origin. Programs send none, and are let through.
  if ((request.headers.get("origin") ?? origin) !== origin) return refuseStranger();
  const protocols = request.headers.get("sec-websocket-protocol")?.split(/,\s*/);
  const bearer = protocols?.find((protocol) => protocol.startsWith(BEARER))?.slice(BEARER.length);
  const offered = bearer ? Buffer.from(bearer, "base64url").toString() : (searchParams.get("token") ?? "");
  const found = [...shared].find(({ token }) => isSameToken(offered, token));
  if (!found) return refuse(401, "This link is not valid, or its terminal has ended.");
  if (request.method === "GET" && pathname === found.pagePath) {
    const { terminalPage } = await import("../../web/terminal/page.ts");
    return terminalPage({ ...found.labels, socketPath: found.socketPath, socketOrigin: socketOriginOf(origin) });
  }
  if (pathname === found.socketPath && listener.upgrade(request, { data: found.console })) return undefined;
  return refuse(404, "There is nothing here.");
}

export const terminalSockets: Bun.WebSocketHandler<Console> = {
  maxPayloadLength: MAX_FRAME_BYTES,
  message(socket, message) {
    const frame = v.safeParse(ViewerMessage, message);
    if (!frame.success) socket.close(POLICY_VIOLATION, "Send init, input or resize, as JSON text");
    else if (frame.output.type === "input") socket.data.type(frame.output.data);
    else socket.data.watch(socket, frame.output);
  },
  drain: (socket) => socket.data.drained(socket),
  close: (socket) => socket.data.leave(socket),
};

function loopbackUrl(): string {
  server ??= Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    development: false,
    fetch: answerOnLoopback,
    websocket: terminalSockets,
  });
  return server.url.origin;
}

/** Says how the link of a web terminal gets its shell. */
export function offerShells(find: typeof findShell): void {
  findShell = find;
}

/** The link of a sandbox's web terminal, which lasts as long as this engine. */
export function shellLink(sandboxId: string): string {
  shellTokens.set(sandboxId, shellTokens.get(sandboxId) ?? newLinkToken());
  return `${loopbackUrl()}/shell/${sandboxId}?token=${shellTokens.get(sandboxId)}`;
}

/** Serves the console until the link is disposed of. A loopback port closes with the last link. */
export function share(
  console: Console,
  terminal: Pick<RunningTerminal, "sandboxId" | "sessionId" | "harness" | "incarnationId">,
  sandboxName: string,
  serverUrl?: string,
): Link {
  const origin = serverUrl ?? loopbackUrl();
  const entry: Shared = {
    console,
    token: newLinkToken(),
    pagePath: `/dashboard/sandbox/${terminal.sandboxId}`,
    socketPath: `/terminals/${terminal.incarnationId}/ws`,
    labels: { sandbox: sandboxName, program: terminal.harness ?? "shell", session: terminal.sessionId },
  };
  shared.add(entry);
  return {
    streamUrl: `${socketOriginOf(origin)}${entry.socketPath}?token=${entry.token}`,
    webUrl: `${origin}${entry.pagePath}?interactive=${terminal.sessionId}&token=${entry.token}`,
    [Symbol.dispose]() {
      shared.delete(entry);
      if (shared.size + shellTokens.size > 0) return;
      server?.stop();
      server = undefined;
    },
  };
}
