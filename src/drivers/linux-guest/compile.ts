import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { type CallerEnv, selfCommand } from "../../base/local-engine.ts";
import { withTempFolder } from "../../workspace/tree/remove.ts";
import type { LinuxPlatform } from "./platform.ts";

/** For every program that we compile. */
export const COMPILE_OPTIONS = {
  // Leaves out Bun's own command line. Removing APIs or locales too would fail only where one is reached.
  trim: true,
  // A cloned repository's .env or bunfig.toml could redirect the user's key or run code.
  autoloadDotenv: false,
  autoloadBunfig: false,
};

/** The guest as one script. Needs the source. */
export async function bundleGuest(): Promise<string> {
  const entrypoints = [join(import.meta.dir, "../../guest/standalone.ts")];
  const { outputs } = await Bun.build({ entrypoints, target: "bun", minify: true });
  return (outputs[0] as Blob).text();
}

export interface Compilation {
  script: string;
  platform: LinuxPlatform;
  /** An existing folder to work in, on the same file system as wherever `use` moves the program. */
  scratch: string;
  env: CallerEnv;
  signal?: AbortSignal;
}

/** Compiles the guest and hands `use` the program. Bun downloads another platform's runtime once, and caches it. */
export function compileGuest<T>(job: Compilation, use: (program: string) => Promise<T>): Promise<T> {
  const { script, platform, scratch, env, signal } = job;
  return withTempFolder(scratch, async (cwd) => {
    await Bun.write(join(cwd, "guest.js"), script);
    // In a process of its own, which takes the caller's proxy and cache, and can be stopped.
    const child = Bun.spawn([...selfCommand("compile-guest"), platform], {
      cwd,
      env,
      stdio: ["ignore", "ignore", "pipe"],
      signal,
    });
    const [stderr, exitCode] = await Promise.all([child.stderr.text(), child.exited]);
    signal?.throwIfAborted();
    if (exitCode === 0) return use(join(cwd, "guest"));
    throw new TangleError("RUNTIME_UNAVAILABLE", `The guest for ${platform} could not be compiled`, {
      cause: stderr.trim().slice(-500),
      nextStep: "Bun downloads its runtime for that platform once. Check your network, and try again.",
    });
  });
}

/** The `compile-guest` role: turns `guest.js` in the working directory into `guest`. */
export async function runGuestCompiler(platform: string): Promise<void> {
  const target = `bun-${platform}` as Bun.Build.CompileTarget;
  await Bun.build({ entrypoints: ["guest.js"], compile: { ...COMPILE_OPTIONS, target, outfile: "guest" } });
}
