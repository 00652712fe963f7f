// Looking at and stopping the local engine. Neither starts one.

import { readFileSync } from "node:fs";
import type { EngineStatus } from "../api/engine.ts";
import { TangleError } from "../base/errors.ts";
import { tryRead } from "../base/try-read.ts";
import { call, callRaw } from "./call.ts";
import { type Client, createClient } from "./client.ts";
import { EngineNotRunning } from "./local-transport.ts";
import { pause } from "./request.ts";
import { chooseTarget, type TargetOptions } from "./target.ts";

const STOP_PATIENCE_MS = 30_000;

export function connectToEngine({ globals, signal }: { globals: TargetOptions; signal: AbortSignal }): Client {
  if (globals.baseUrl && !globals.local) {
    throw new TangleError("UNSUPPORTED", "--base-url cannot be used here", { cause: "this is about the local engine" });
  }
  return createClient(chooseTarget({ local: true }), { signal, startsEngine: false });
}

function ignoreNotRunning(thrown: unknown): undefined {
  if (thrown instanceof EngineNotRunning) return undefined;
  throw thrown;
}

export function engineStatus(client: Client): Promise<EngineStatus | undefined> {
  return call(client, "GET /v1/engine").catch(ignoreNotRunning);
}

function isAlive(pid: number): boolean {
  if (process.platform !== "linux") return tryRead(() => process.kill(pid, 0)) ?? false;
  // In a container with no init, an orphan that has exited stays a zombie.
  return /\) [^Z] /.test(tryRead(() => readFileSync(`/proc/${pid}/stat`, "utf8")) ?? "");
}

/** Stops the engine and waits until it has gone. Returns what it was, if one was running. */
export async function stopEngine(client: Client, force: boolean): Promise<EngineStatus | undefined> {
  const engine = await engineStatus(client);
  if (!engine) return undefined;
  await callRaw(client, "POST /v1/engine/stop", { body: { force } }).catch(ignoreNotRunning);
  for (const deadline = Date.now() + STOP_PATIENCE_MS; isAlive(engine.pid); await pause(5, client.signal)) {
    if (Date.now() > deadline)
      throw new TangleError("TIMEOUT", "The engine has not stopped", { fix: `kill ${engine.pid}` });
  }
  return engine;
}
