import { existsSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { ROOT } from "../paths.mjs";
import { findProgram, run, ScriptError } from "../programs.mjs";

/** Installs conda-forge's `packages` so that their programs are in the folder `bin`. */
export function ensureCondaPackages(bin, packages) {
  const prefix = dirname(bin);
  const list = packages.join(" ");
  const stamp = join(prefix, list);
  if (existsSync(stamp)) return;
  if (!findProgram("micromamba")) {
    throw new ScriptError(`These come from conda-forge: ${list}. Install micromamba, and run this again.`);
  }
  console.error(`Installing ${list} in ${relative(ROOT, prefix)}`);
  const downloads = `${prefix}-downloads`;
  rmSync(prefix, { recursive: true, force: true });
  try {
    const flags = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge", `--root-prefix=${downloads}`];
    // It lists each environment in the home folder.
    run(["micromamba", "create", ...flags, `--prefix=${prefix}`, ...packages], {
      env: { ...process.env, HOME: downloads },
    });
    writeFileSync(stamp, "");
  } finally {
    rmSync(downloads, { recursive: true, force: true });
  }
}
