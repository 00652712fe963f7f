// The process behind `tangle ui`. It is a client like any command, so it outlasts the engine and brings it the user's keys.
import { randomBytes, timingSafeEqual } from "node:crypto";
import { rmSync, statSync } from "node:fs";
import { isPagePath, LOCAL_PATHS, PAGE_PATH, PAGE_ROUTES } from "../../../api/dashboard.ts";
import type { Method } from "../../../api/route.ts";
import { messageOf, TangleError } from "../../../base/errors.ts";
import { buildId } from "../../../base/local-engine.ts";
import { tryRead } from "../../../base/try-read.ts";
import { type Client, createClient } from "../../../client/client.ts";
import { isListening } from "../../../client/local-transport.ts";
import { getRun } from "../../../client/runs.ts";
import { answerPage } from "../../../web/dashboard/page.ts";
import { secretsFor, secretsGrantedTo } from "../../shared/profile.ts";
import { runLocalCommand } from "./commands.ts";
import { controlSocket, type Serving, type Shell } from "./control.ts";

const TICKET_MS = 2 * 60_000;
const IDLE_MS = 24 * 3_600_000;
const ROUNDS_MS = 5000;
const MAX_BODY_BYTES = 8 * 1024 * 1024;
const PASSED_ON = PAGE_ROUTES.map((route) => new RegExp(`^${route.replace(/\{\w+\}/g, "[^/]+")}$`));

const newToken = (): string => randomBytes(24).toString("base64url");
const digest = (text: string): Uint8Array => Bun.SHA256.hash(text) as Uint8Array;
const notSignedIn = (): TangleError =>
  new TangleError("UNAUTHORIZED", "This page's address is no longer valid", { fix: "tangle ui" });

function errorResponse(thrown: unknown): Response {
  const error = TangleError.from(thrown);
  return Response.json({ error: error.toWire() }, { status: error.httpStatus });
}

/** Host guards against DNS rebinding, and Origin against other pages, a sandbox's preview among them. */
function refuseStrangers({ headers }: Request, port: number | undefined): void {
  const host = headers.get("host") ?? "";
  const isOurs = [`127.0.0.1:${port}`, `localhost:${port}`].includes(host);
  if (isOurs && (headers.get("origin") ?? `http://${host}`) === `http://${host}`) return;
  throw new TangleError("FORBIDDEN", "This address answers only its own page");
}

async function bodyOf(request: Request): Promise<object | undefined> {
  const text = await request.text();
  const body = tryRead(() => JSON.parse(text));
  if (text === "" || (typeof body === "object" && body !== null)) return body;
  throw new TangleError("VALIDATION_ERROR", "The request's body is not a JSON object");
}

async function passOn(request: Request, client: Client): Promise<Response> {
  const { pathname, searchParams } = new URL(request.url);
  const route = `${request.method} ${pathname}`;
  if (!PASSED_ON.some((pattern) => pattern.test(route)))
    throw new TangleError("NOT_FOUND", `The dashboard has no route ${route}`);
  let body = await bodyOf(request);
  // As `runs resume` does. A secret's value never reaches the browser.
  const resumed = /^POST \/v1\/runs\/([^/]+)\/resume$/.exec(route)?.[1];
  if (resumed)
    body = { ...body, secrets: await secretsFor(undefined, secretsGrantedTo(client, await getRun(client, resumed))) };
  const response = await client.send(request.method as Method, pathname, {
    body,
    query: Object.fromEntries(searchParams),
  });
  const type = response.headers.get("content-type") ?? "application/octet-stream";
  const headers = { "content-type": type, "cache-control": "no-store", "x-content-type-options": "nosniff" };
  return new Response(response.body, { status: response.status, headers });
}

function listen(port: number, fetch: (request: Request) => Promise<Response>): Bun.Server<undefined> {
  try {
    const limits = { idleTimeout: 0, maxRequestBodySize: MAX_BODY_BYTES };
    return Bun.serve({ hostname: "127.0.0.1", port, development: false, ...limits, fetch, error: errorResponse });
  } catch (thrown) {
    const advice = { cause: messageOf(thrown), nextStep: "Choose another with --port, or leave that out." };
    throw new TangleError("UNAVAILABLE", `Cannot listen on port ${port}`, advice);
  }
}

export async function serveDashboard(
  { target }: Client,
  port: number | undefined,
  signal: AbortSignal,
): Promise<{ stopped: Promise<unknown> }> {
  const socket = controlSocket(target.home);
  if (await isListening(socket))
    throw new TangleError("CONFLICT", "The dashboard is being served already", { fix: "tangle ui stop" });
  const [token, build] = [newToken(), buildId()];
  const tickets = new Set<string>();
  const commands = new Set<Promise<unknown>>();
  const stopping = Promise.withResolvers<void>();
  let shell: Shell = { target, folder: process.cwd() };
  let lastUsedAt = Date.now();

  async function answer(request: Request): Promise<Response> {
    refuseStrangers(request, page.port);
    const { pathname } = new URL(request.url);
    const route = `${request.method} ${pathname}`;
    if (isPagePath(pathname)) return answerPage(request, "local");
    // No cookie: a browser would also send that to every other port of this machine.
    const offered = request.headers.get("authorization")?.replace(/^Bearer /, "") ?? "";
    if (route === `POST ${LOCAL_PATHS.signIn}` && tickets.delete(offered)) return Response.json({ token });
    if (!timingSafeEqual(digest(offered), digest(token))) throw notSignedIn();
    lastUsedAt = Date.now();
    const client = createClient(shell.target, { signal: request.signal });
    if (route === `GET ${LOCAL_PATHS.folder}`) return Response.json({ folder: shell.folder });
    if (route !== `POST ${LOCAL_PATHS.command}`) return passOn(request, client);
    const running = runLocalCommand(client, shell, await bodyOf(request));
    commands.add(running);
    return Response.json(await running.finally(() => commands.delete(running)));
  }

  async function control(request: Request): Promise<Response> {
    const { pathname } = new URL(request.url);
    const ticket = newToken();
    if (pathname === "/stop") stopping.resolve();
    if (pathname === "/shell") {
      [shell, lastUsedAt] = [(await request.json()) as Shell, Date.now()];
      tickets.add(ticket);
      setTimeout(() => tickets.delete(ticket), TICKET_MS);
    }
    const address = `${page.url.origin}${PAGE_PATH}`;
    const links = { url: `${address}#token=${token}`, ticketUrl: `${address}#ticket=${ticket}` };
    return Response.json({ pid: process.pid, port: page.port as number, build, ...links } satisfies Serving);
  }

  const page: Bun.Server<undefined> = listen(port ?? 0, (request) => answer(request).catch(errorResponse));
  rmSync(socket, { force: true });
  const mask = process.umask(0o177);
  const controls = Bun.serve({ unix: socket, development: false, fetch: control });
  process.umask(mask);

  // With its socket gone or another's, nobody could stop it.
  const identity = (): number | undefined => tryRead(() => statSync(socket).ino);
  const own = identity();
  setInterval(() => (identity() !== own || Date.now() - lastUsedAt > IDLE_MS) && stopping.resolve(), ROUNDS_MS);
  signal.addEventListener("abort", () => stopping.resolve());
  const stopped = stopping.promise.then(async () => {
    await page.stop(true);
    if (identity() === own) await controls.stop();
    await Promise.allSettled(commands);
  });
  return { stopped };
}
