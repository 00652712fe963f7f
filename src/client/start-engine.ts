import { closeSync, fstatSync, mkdirSync, openSync } from "node:fs";
import { messageOf, TangleError, type WireError } from "../base/errors.ts";
import { fullDiskAt } from "../base/full-disk.ts";
import { type CallerEnv, engineLog, engineSocket, selfCommand } from "../base/local-engine.ts";
import { pause } from "./request.ts";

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

function wireErrorIn(line: string): WireError | undefined {
  try {
    const value = JSON.parse(line);
    return typeof value.code === "string" && typeof value.message === "string" ? value : undefined;
  } catch {
    return undefined;
  }
}

async function startFailure(home: string, { child, logOffset }: Launch): Promise<TangleError> {
  const lines = (await Bun.file(engineLog(home)).slice(logOffset).text()).trim().split("\n");
  const reported = lines.map(wireErrorIn).findLast(Boolean);
  if (reported) return TangleError.fromWire(reported);
  return new TangleError("UNAVAILABLE", "The local engine ended as it started", {
    cause: lines.slice(-10).join("\n") || `it ended with ${child.signalCode ?? child.exitCode}`,
    nextStep: `Its log is ${engineLog(home)}.`,
  });
}

function isListening(unix: string): Promise<boolean> {
  return Bun.connect({ unix, socket: { data() {} } }).then(
    (socket) => {
      socket.end();
      return true;
    },
    () => false,
  );
}

/** Returns once an engine listens, whether this one or a rival that won the engine's lock. */
export async function startEngine(home: string, env: CallerEnv, deadline: number, signal?: AbortSignal): Promise<void> {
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
