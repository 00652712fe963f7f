// The local engine: one for each Tangle home, started by the first command that needs it.

import { lstatSync, mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import type { EngineStatus } from "../api/engine.ts";
import type { RunningTerminal } from "../api/terminal.ts";
import { TangleError } from "../base/errors.ts";
import { keepReserve } from "../base/full-disk.ts";
import {
  BUILD_HEADER,
  buildId,
  CALLER_HEADER,
  type CallerEnv,
  ENGINE_IDLE_MS,
  engineSocket,
  tangleHome,
  VERSION,
} from "../base/local-engine.ts";
import { logger, logUncaughtErrors } from "../base/log.ts";
import type { Context } from "../engine/engine.ts";
import { findLeftovers, freeUnusedFiles, removeLeftovers } from "../engine/housekeeping.ts";
import { acquireLock, type Lock } from "../engine/lock.ts";
import { haltEngine, openEngine } from "../engine/open.ts";
import { prepareHome } from "../engine/private-home.ts";
import { findSandbox } from "../engine/sandboxes/records.ts";
import { liveTerminals } from "../engine/terminals/index.ts";
import { offerShells } from "../engine/terminals/link.ts";
import { RUN_KINDS } from "../runs/registry.ts";
import { Runs } from "../runs/runs.ts";
import { createApp } from "./app.ts";
import { errorResponse } from "./http.ts";
import { answerOrUpgrade, withTunnels } from "./tunnel.ts";

const STOPS_A_RUN = /^(DELETE \/v1\/(runs|batches)\/|POST \/v1\/(runs|batches)\/[^/]+\/(cancel|resume)$)/;

function callerOf({ headers }: Request): CallerEnv {
  const encoded = headers.get(CALLER_HEADER);
  // Another program on the socket has no keys to give, but can still run commands.
  if (!encoded) return { PATH: process.env.PATH, HOME: process.env.HOME };
  return JSON.parse(Buffer.from(encoded, "base64").toString());
}

function prepareSocket(home: string, socket: string): void {
  const folder = dirname(socket);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (folder !== home && lstatSync(folder).uid !== process.getuid?.()) {
    throw new TangleError("UNAVAILABLE", `${folder} belongs to another user`, {
      nextStep: "Use a shorter TANGLE_HOME.",
    });
  }
  if (lstatSync(socket, { throwIfNoEntry: false })?.isSocket()) rmSync(socket);
}

/** A shell that nobody is watching, such as the one of a tab that was closed, or else a new one. */
async function shellFor(context: Context, sandboxId: string): Promise<RunningTerminal> {
  const sandbox = findSandbox(context, sandboxId);
  const unwatched = liveTerminals(sandboxId).findLast(({ harness, console }) => !harness && console.viewerCount === 0);
  if (unwatched) return unwatched.status;
  return (await import("../engine/terminals/open.ts")).openShell(context, sandbox, { cols: 120, rows: 36 });
}

async function serve(home: string, socket: string, lock: Lock): Promise<void> {
  const engine = openEngine(home);
  const runs = new Runs(engine, RUN_KINDS);
  await runs.recover();
  keepReserve(home);
  const { store, work, pool } = engine;
  const identity = { pid: process.pid, version: VERSION, build: buildId(), home, startedAt: new Date().toISOString() };
  const status = (): EngineStatus => ({ ...identity, runningSandboxes: pool.runningCount, activeWork: work.count });
  const leftovers = findLeftovers(engine);
  const previewed = store.sandboxes.find("WHERE doc ->> '$.previews[0].id' IS NOT NULL").map(({ id }) => id);
  const app = createApp(engine, runs, callerOf);
  /** A browser brings no PATH or proxies, so it acts with those of the latest command. */
  let caller: CallerEnv = {};
  offerShells((sandboxId) => shellFor({ ...engine, caller, signal: work.signal }, sandboxId));

  async function reopenPreviews(sandboxIds: string[]): Promise<void> {
    const previews = await import("../engine/previews/previews.ts");
    await previews.reopenPreviews({ ...engine, caller }, sandboxIds);
  }

  async function shutDown(cause: string): Promise<void> {
    if (work.signal.aborted) return;
    const hadWork = work.count > 0;
    // If the home has been moved, the socket at its old path may be another engine's.
    if (store.isInPlace()) rmSync(socket, { force: true });
    await haltEngine(engine, cause);
    if (!hadWork) await freeUnusedFiles(engine).catch(logger.error);
    await Promise.race([server.stop(), Bun.sleep(200)]);
    store.close();
    lock.release();
    process.exit(0);
  }

  /** It would go on writing to paths, or to a database, that nobody will read. */
  function stopIfDisplaced(): void {
    if (!store.isInPlace()) shutDown("its home or its database was moved or removed");
  }

  async function stopOnRequest(request: Request): Promise<Response> {
    const body = (await request.json().catch(() => null)) as { force?: boolean } | null;
    if (work.count > 0 && !body?.force) {
      const advice = { nextStep: "Wait for it, or cancel it.", fix: "tangle engine stop --force" };
      return errorResponse(new TangleError("IN_PROGRESS", "The engine has work running", advice));
    }
    runs.resumeAfterRestart = false;
    shutDown("somebody ran tangle engine stop");
    return Response.json(status());
  }

  async function handle(request: Request): Promise<Response> {
    // A build or a model can be silent for far longer than Bun's ten seconds.
    server.timeout(request, 0);
    const route = `${request.method} ${new URL(request.url).pathname}`;
    if (route === "GET /v1/engine" && !work.signal.aborted) return Response.json(status());
    if (route === "POST /v1/engine/stop") return stopOnRequest(request);
    const otherBuild = (request.headers.get(BUILD_HEADER) ?? identity.build) !== identity.build;
    stopIfDisplaced();
    if (otherBuild && work.count === 0) shutDown("another version of tangle took over");
    if (work.signal.aborted) return errorResponse(new TangleError("ENGINE_REPLACED", "The engine is exiting"));
    caller = callerOf(request);
    if (leftovers.length > 0) work.track(removeLeftovers(engine, leftovers.splice(0), { caller }));
    if (previewed.length > 0) await reopenPreviews(previewed.splice(0)).catch(logger.error);
    // A run is not set going just to be stopped.
    if (!STOPS_A_RUN.test(route)) await runs.resumeWaiting(() => ({ caller: callerOf(request) }));
    return app.fetch(request);
  }

  prepareSocket(home, socket);
  // The socket is never open to others, even for a moment; the mask then goes back so that sandboxes' files are usual.
  process.umask(0o177);
  const server: Bun.Server<unknown> = Bun.serve({
    unix: socket,
    development: false,
    fetch: (request, listener) => answerOrUpgrade(request, listener, () => handle(request)),
    websocket: withTunnels(),
    error: errorResponse,
  });
  process.umask(0o022);

  const isIdle = (): boolean =>
    work.count + pool.runningCount === 0 && Date.now() - work.lastActiveAt >= ENGINE_IDLE_MS;
  setInterval(() => (isIdle() ? shutDown("it was idle") : stopIfDisplaced()), Math.min(ENGINE_IDLE_MS, 5000));
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => shutDown(`it received ${signal}`));
  logUncaughtErrors();
}

export async function runEngine(): Promise<void> {
  try {
    const home = tangleHome();
    const socket = engineSocket(home);
    prepareHome(home);
    const lock = await acquireLock(home, socket);
    if (lock) await serve(home, socket, lock);
  } catch (error) {
    // The client that started this engine reads the log's last line.
    console.error(JSON.stringify(TangleError.from(error).toWire()));
    process.exit(1);
  }
}
