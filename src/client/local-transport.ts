// One request to the local engine, which is started if it is not running.
import { closeSync, fstatSync, lstatSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, TangleError } from "../base/errors.ts";
import { fullDiskAt } from "../base/full-disk.ts";
import {
  BUILD_HEADER,
  buildId,
  CALLER_HEADER,
  type CallerEnv,
  callerEnv,
  engineLog,
  engineSocket,
  selfCommand,
} from "../base/local-engine.ts";
import { tryRead } from "../base/try-read.ts";
import { peekConfig } from "../formats/config-file.ts";
import { registryVariables } from "../formats/registries/variables.ts";
import {
  type ApiRequest,
  errorFromResponse,
  isRepeatable,
  MAX_ATTEMPTS,
  pause,
  sendOver,
  wasNeverDelivered,
} from "./request.ts";
import type { LocalTarget } from "./target.ts";

/** The engine outlives this command and serves others, so it inherits no keys. */
const INHERITED = [
  "HOME",
  "PATH",
  "TANGLE_ENGINE_IDLE_MS",
  "TANGLE_HUB_IDLE_MS",
  "TANGLE_CHECK_REPLIES",
  "NODE_EXTRA_CA_CERTS",
  "SSL_CERT_FILE",
];
const START_PATIENCE_MS = 30_000;
const POLL_MS = 4;
const RESPAWN_MS = 250;

interface Launch {
  child: Bun.Subprocess;
  /** Where this launch's part of the log begins. */
  logOffset: number;
}

function launch(home: string, env: CallerEnv): Launch {
  let log: number | undefined;
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    log = openSync(engineLog(home), "a", 0o600);
    const logOffset = fstatSync(log).size;
    const inherited = Object.entries(env).filter(([name]) => INHERITED.includes(name));
    const child = Bun.spawn(selfCommand("engine"), {
      cwd: "/",
      env: { ...Object.fromEntries(inherited), TANGLE_HOME: home },
      stdio: ["ignore", log, log],
      detached: true,
    });
    child.unref();
    return { child, logOffset };
  } catch (thrown) {
    throw new TangleError("UNAVAILABLE", "Cannot start the local engine", {
      cause: messageOf(thrown),
      nextStep: `Make ${home} writable, or set TANGLE_HOME to a folder that is.`,
    });
  } finally {
    if (log !== undefined) closeSync(log);
  }
}

async function startFailure(home: string, { child, logOffset }: Launch): Promise<TangleError> {
  const lines = (await Bun.file(engineLog(home)).slice(logOffset).text()).trim().split("\n");
  const objects = lines.map((line) => tryRead(() => JSON.parse(line)));
  const reported = objects.findLast((value) => typeof value?.code === "string" && typeof value.message === "string");
  if (reported) return TangleError.fromWire(reported);
  return new TangleError("UNAVAILABLE", "The local engine ended as it started", {
    cause: lines.slice(-10).join("\n") || `it ended with ${child.signalCode ?? child.exitCode}`,
    nextStep: `Its log is ${engineLog(home)}.`,
  });
}

export async function isListening(unix: string): Promise<boolean> {
  const socket = await Bun.connect({ unix, socket: { data() {} } }).catch(() => undefined);
  socket?.end();
  return socket !== undefined;
}

/** Returns once an engine listens, whether this one or a rival that won the engine's lock. */
async function startEngine(home: string, env: CallerEnv, deadline: number, signal?: AbortSignal): Promise<void> {
  let current = launch(home, env);
  let lastSeenAlive = Date.now();
  while (Date.now() < deadline) {
    await pause(POLL_MS, signal);
    if (await isListening(engineSocket(home))) return;
    const { exitCode, signalCode } = current.child;
    if (exitCode || signalCode) throw fullDiskAt(home) ?? (await startFailure(home, current));
    if (exitCode === null) lastSeenAlive = Date.now();
    // It lost the lock, but perhaps to an engine that was on its way out.
    else if (Date.now() - lastSeenAlive > RESPAWN_MS) current = launch(home, env);
  }
  throw new TangleError("UNAVAILABLE", "The local engine did not start in time", {
    nextStep: `Its log is ${engineLog(home)}.`,
  });
}

/** Thrown in place of starting an engine, by a transport that was told not to. */
export class EngineNotRunning extends Error {}

/** Anyone can make a folder under /tmp, and whoever listens in this one is sent the user's keys. */
export function isOwnFolder(folder: string): boolean {
  const stats = lstatSync(folder, { throwIfNoEntry: false });
  if (!stats) return false;
  if (stats.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0) return true;
  throw new TangleError("FORBIDDEN", `${folder} is not private, so the engine's socket cannot be there`, {
    cause: "it must be a folder that you own, with mode 0700",
    nextStep: "Remove it, or set TANGLE_HOME to a shorter path.",
  });
}

/** Tells the engine this build and, `withKeys`, also the variables that the config and the registries name. */
export async function engineHeaders({ home, env }: LocalTarget, withKeys: boolean): Promise<Record<string, string>> {
  const keyNames = withKeys ? [...(await peekConfig(home)).keyNames, ...registryVariables(env)] : [];
  const caller = Buffer.from(JSON.stringify(callerEnv(env, keyNames))).toString("base64");
  return { [BUILD_HEADER]: buildId(), [CALLER_HEADER]: caller };
}

export async function sendToEngine(target: LocalTarget, request: ApiRequest, startsEngine: boolean): Promise<Response> {
  const { home, env } = target;
  const unix = engineSocket(home);
  const deadline = Date.now() + START_PATIENCE_MS;
  // A broken config must not stand in the way of stopping the engine.
  const headers = await engineHeaders(target, startsEngine);
  let drops = 0;

  async function start(): Promise<void> {
    if (!startsEngine) throw new EngineNotRunning();
    await startEngine(home, env, deadline, request.signal);
  }
  async function prepare(): Promise<Record<string, string>> {
    while (dirname(unix) !== home && !isOwnFolder(dirname(unix))) await start();
    return headers;
  }
  async function onDropped(failure: Error): Promise<void> {
    if (wasNeverDelivered(failure)) return start();
    if (isRepeatable(request) && ++drops < MAX_ATTEMPTS) return;
    throw new TangleError("UNAVAILABLE", "The local engine dropped the request", {
      cause: failure.message,
      nextStep: `Try again. Its log is ${engineLog(home)}.`,
    });
  }
  async function onRefused(response: Response): Promise<void> {
    const error = await errorFromResponse(response, false);
    if (error.code === "NOT_FOUND" && error.message.startsWith("There is no route")) {
      throw new TangleError("IN_PROGRESS", "An engine of another version is still finishing its work", {
        cause: "it does not know this request",
        nextStep: "Try again when it is done.",
        fix: "tangle engine status",
      });
    }
    if (error.code !== "ENGINE_REPLACED" || Date.now() > deadline) throw error;
    await pause(10, request.signal);
  }

  // No kept connections: one to an engine that has since gone would fail a request that was never delivered.
  const socket = { baseURL: "http://localhost", unix, proxy: false, keepalive: false } as const;
  return sendOver({ ...socket, prepare, onDropped, onRefused }, request);
}
