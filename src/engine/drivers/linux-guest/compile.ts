import { join } from "node:path";
import { TangleError } from "../../../contract/errors.ts";
import type { CallerEnv } from "../../../contract/local-engine.ts";
import { withTempFolder } from "../../../contract/tree/remove.ts";
import type { LinuxPlatform } from "./platform.ts";

/** The guest as one script. Needs the source. */
export async function bundleGuest(): Promise<string> {
  const entrypoints = [join(import.meta.dir, "../../../guest/standalone.ts")];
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
    const flags = ["--compile", "--trim", "--no-compile-autoload-dotenv", "--no-compile-autoload-bunfig"];
    const argv = [process.execPath, "build", ...flags, `--target=bun-${platform}`, "--outfile=guest", "guest.js"];
    // A compiled tangle is a whole Bun too, when asked.
    const child = Bun.spawn(argv, {
      cwd,
      env: { ...env, BUN_BE_BUN: "1" },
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
