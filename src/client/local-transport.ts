import { lstatSync } from "node:fs";
import { dirname } from "node:path";
import { TangleError } from "../base/errors.ts";
import { BUILD_HEADER, buildId, CALLER_HEADER, callerEnv, engineLog, engineSocket } from "../base/local-engine.ts";
import { peekConfig } from "../formats/config-file.ts";
import {
  errorFromResponse,
  isRepeatable,
  MAX_ATTEMPTS,
  pause,
  sendOver,
  type Transport,
  wasNeverDelivered,
} from "./request.ts";
import type { LocalTarget } from "./target.ts";

const START_PATIENCE_MS = 30_000;

/** Thrown in place of starting an engine, by a transport that was told not to. */
export class EngineNotRunning extends Error {}

/** Anyone can make a folder under /tmp, and whoever listens in this one is sent the user's keys. */
function isOwnFolder(folder: string): boolean {
  const stats = lstatSync(folder, { throwIfNoEntry: false });
  if (!stats) return false;
  if (stats.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0) return true;
  throw new TangleError("FORBIDDEN", `${folder} is not private, so the engine's socket cannot be there`, {
    cause: "it must be a folder that you own, with mode 0700",
    nextStep: "Remove it, or set TANGLE_HOME to a shorter path.",
  });
}

export function localTransport({ home, env }: LocalTarget, startsEngine: boolean): Transport {
  const unix = engineSocket(home);
  const mayConnect = (): boolean => dirname(unix) === home || isOwnFolder(dirname(unix));

  const dropped = (cause: string): TangleError =>
    new TangleError("UNAVAILABLE", "The local engine dropped the request", {
      cause,
      nextStep: `Try again. Its log is ${engineLog(home)}.`,
    });

  return async (request) => {
    const deadline = Date.now() + START_PATIENCE_MS;
    // A broken config must not stand in the way of stopping the engine.
    const keyNames = startsEngine ? (await peekConfig(home)).keyNames : [];
    const caller = Buffer.from(JSON.stringify(callerEnv(env, keyNames))).toString("base64");
    let drops = 0;

    async function start(): Promise<void> {
      if (!startsEngine) throw new EngineNotRunning();
      const { startEngine } = await import("./start-engine.ts");
      await startEngine(home, env, deadline, request.signal);
    }
    async function prepare(): Promise<Record<string, string>> {
      while (!mayConnect()) await start();
      return { [BUILD_HEADER]: buildId(), [CALLER_HEADER]: caller };
    }
    async function onDropped(failure: Error): Promise<void> {
      if (wasNeverDelivered(failure)) return start();
      if (!isRepeatable(request) || ++drops >= MAX_ATTEMPTS) throw dropped(failure.message);
    }
    async function onRefused(response: Response): Promise<void> {
      const error = await errorFromResponse(response, false);
      if (error.code !== "ENGINE_REPLACED" || Date.now() > deadline) throw error;
      await pause(10, request.signal);
    }

    // No kept connections: one to an engine that has since gone would fail a request that was never delivered.
    const socket = { baseURL: "http://localhost", unix, proxy: false, keepalive: false } as const;
    return sendOver({ ...socket, prepare, onDropped, onRefused }, request);
  };
}
