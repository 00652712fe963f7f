import { mkdir, rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";

export interface BuildOptions {
  /** Defaults to the CLI. */
  entrypoint?: string;
  outfile?: string;
  /** Defaults to this machine's platform. */
  target?: Bun.Build.CompileTarget;
}

/** Compiles the CLI into one executable and returns its path. */
export async function buildBinary({ entrypoint, outfile, target }: BuildOptions = {}): Promise<string> {
  const destination = resolve(outfile ?? join(import.meta.dir, "dist/tangle"));
  // Built aside and renamed into place, so an engine running from the old file is not disturbed.
  const aside = `${destination}.${process.pid}.tmp`;
  await mkdir(dirname(destination), { recursive: true });
  try {
    await Bun.build({
      entrypoints: [entrypoint ?? join(import.meta.dir, "src/main.ts")],
      // It takes all three for a command to pay only for the code that it loads.
      bytecode: true,
      splitting: true,
      format: "esm",
      minify: true,
      // A cloned repository's .env or bunfig.toml could redirect the user's key or run code.
      compile: { outfile: aside, ...(target && { target }), autoloadDotenv: false, autoloadBunfig: false },
    });
    await rename(aside, destination);
  } finally {
    await rm(aside, { force: true });
  }
  return destination;
}

if (import.meta.main) {
  const { values } = parseArgs({ options: { outfile: { type: "string" } } });
  console.log(await buildBinary(values));
}
