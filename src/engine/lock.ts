import { Database } from "bun:sqlite";
import { join } from "node:path";
import { errnoOf, TangleError } from "../base/errors.ts";

const WAIT_MS = 120_000;

export interface Lock {
  release(): void;
}

/** SQLite's file lock, because the system frees it when its holder dies, however that happens. */
export function tryLock(home: string): Lock | undefined {
  const database = new Database(join(home, "engine.lock"), { create: true });
  try {
    database.run("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
    return { release: () => database.close() };
  } catch (error) {
    database.close();
    if (errnoOf(error)?.startsWith("SQLITE_BUSY")) return undefined;
    throw error;
  }
}

const answers = (socket: string): Promise<boolean> =>
  fetch("http://engine/v1/engine", { unix: socket, signal: AbortSignal.timeout(5000) }).then(
    ({ ok }) => ok,
    () => false,
  );

/** Takes the home's lock, waiting for an engine that is exiting. Undefined if another engine has it and answers. */
export async function acquireLock(home: string, socket: string): Promise<Lock | undefined> {
  for (const giveUpAt = Date.now() + WAIT_MS; Date.now() < giveUpAt; await Bun.sleep(10 + Math.random() * 20)) {
    const lock = tryLock(home);
    if (lock || (await answers(socket))) return lock;
  }
  throw new TangleError("UNAVAILABLE", "Another engine holds this Tangle home but does not answer", {
    nextStep: `End the "tangle internal engine" process that has ${join(home, "engine.lock")} open.`,
  });
}
