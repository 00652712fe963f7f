import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { SYSTEM_PATH } from "../paths.mjs";
import { findProgram, run, ScriptError } from "../programs.mjs";

/** Finding the program also accepts a package that came from somewhere other than apt. */
const PROGRAM_BY_PACKAGE = { bubblewrap: "bwrap", iproute2: "ip", ripgrep: "rg", "util-linux": "unshare" };

/** Without these, Debian starts a package's services and enables them at boot. */
const SERVICE_POLICIES = [
  { path: "/usr/sbin/policy-rc.d", text: "#!/bin/sh\nexit 101\n", mode: 0o755 },
  { path: "/run/systemd/system-preset/00-tangle.preset", text: "disable *\n", mode: 0o644 },
];

function withoutServices(install) {
  const added = SERVICE_POLICIES.filter(({ path }) => !existsSync(path));
  try {
    for (const { path, text, mode } of added) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text, { mode });
    }
    install();
  } finally {
    for (const { path } of added) rmSync(path, { force: true });
  }
}

function isInstalled(name) {
  if (findProgram(PROGRAM_BY_PACKAGE[name] ?? name, SYSTEM_PATH)) return true;
  const { stdout } = spawnSync("dpkg-query", ["--status", name], { encoding: "utf8" });
  return stdout?.includes("Status: install ok installed") ?? false;
}

/** The Debian packages to install. Where we cannot, it throws and says how to. */
export function missingPackages(names) {
  const missing = names.filter((name) => !isInstalled(name));
  if (missing.length === 0) return missing;
  const list = missing.join(" ");
  if (!findProgram("apt-get", SYSTEM_PATH)) {
    throw new ScriptError(`Install these with your package manager, and run this again: ${list}`);
  }
  if (process.getuid() !== 0) {
    throw new ScriptError(
      `Some system packages are missing. Install them, and run this again:\n  sudo apt-get update && sudo apt-get install -y ${list}`,
    );
  }
  return missing;
}

export function installPackages(missing) {
  if (missing.length === 0) return;
  console.error(`Installing ${missing.join(" ")}`);
  const env = { ...process.env, PATH: SYSTEM_PATH, DEBIAN_FRONTEND: "noninteractive" };
  run(["apt-get", "update", "-qq"], { env });
  withoutServices(() => run(["apt-get", "install", "-qq", "--yes", "--no-install-recommends", ...missing], { env }));
}
