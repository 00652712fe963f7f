import { stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { errnoOf, messageOf, TangleError } from "../base/errors.ts";
import type { Layout } from "../channel/protocol.ts";

/** Gives `act` the absolute form of a request's path, and words the system's errors. */
export function atPath<T>(
  verb: string,
  given: string,
  { workspace, home, cwd = workspace }: Layout,
  act: (path: string) => Promise<T>,
): Promise<T> {
  const path = resolve(cwd, /^~(\/|$)/.test(given) ? join(home, given.slice(1)) : given);
  return act(path).catch((thrown) => {
    if (thrown instanceof TangleError) throw thrown;
    if (errnoOf(thrown) === "ENOENT") throw new TangleError("NOT_FOUND", `The sandbox has no ${path}`);
    throw new TangleError("INVALID_STATE", `Cannot ${verb} ${path}`, { cause: messageOf(thrown) });
  });
}

/** Refuses pipes and devices, which might never end. */
export async function sizeOf(path: string): Promise<number> {
  const stats = await stat(path);
  if (stats.isFile()) return stats.size;
  throw new TangleError("VALIDATION_ERROR", `${path} is ${stats.isDirectory() ? "a folder" : "not a regular file"}`);
}
