import { chmodSync, mkdirSync, readdirSync, statSync } from "node:fs";

/** What a command may have written before the first engine starts. */
const EARLY_FILES = ["engine.log", "config.json"];
const OTHERS = 0o077;
const OTHERS_WRITE = 0o022;

/**
 * A folder of our own is made private. One that holds other files stays readable to whoever could read it, since all
 * that we put there is private by itself. But anyone who could write there could put a socket in place of the engine's.
 */
export function prepareHome(home: string): void {
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const { mode } = statSync(home);
  if (!(mode & OTHERS)) return;
  if (readdirSync(home).every((name) => EARLY_FILES.includes(name))) chmodSync(home, 0o700);
  else if (mode & OTHERS_WRITE) chmodSync(home, mode & 0o7777 & ~OTHERS_WRITE);
}
