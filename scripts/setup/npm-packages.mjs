import { existsSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { ROOT } from "../paths.mjs";
import { run, runAside, versionOf } from "../programs.mjs";

const packagesIn = (lockfile) => (existsSync(lockfile) ? JSON.parse(readFileSync(lockfile, "utf8")).packages : {});

function matchesLockfile(folder) {
  const installed = packagesIn(join(folder, "node_modules/.package-lock.json"));
  return Object.entries(packagesIn(join(folder, "package-lock.json"))).every(([path, { version, optional }]) =>
    path in installed ? installed[path].version === version : path === "" || optional,
  );
}

/** Install scripts are always off, so that the result does not depend on the user's npm settings. */
export async function ensureNpmPackages(folder) {
  if (matchesLockfile(folder)) return;
  console.error(`Installing the packages of ${relative(ROOT, join(folder, "package.json"))}`);
  const flags = ["--ignore-scripts", "--include=dev", "--include=optional", "--no-audit", "--no-fund"];
  await runAside(["npm", "ci", ...flags, "--loglevel=error"], { cwd: folder });
}

/** Returns Bun's path. Its package holds only a placeholder until its install script has run. */
export function ensureBun() {
  const bun = join(ROOT, "node_modules/.bin/bun");
  if (!versionOf(bun)) run([process.execPath, "install.js"], { cwd: join(ROOT, "node_modules/bun") });
  return bun;
}
