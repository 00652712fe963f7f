import { rmSync } from "node:fs";
import { join } from "node:path";
import { CACHE } from "../paths.mjs";
import { findProgram, run, ScriptError, versionOf } from "../programs.mjs";

function suitsAgents(version = "v0.0") {
  const [major, minor] = version.slice(1).split(".").map(Number);
  return major > 22 || (major === 22 && minor >= 19);
}

/** Returns the path of a Node that pi and kimi-code run on. */
export function ensureNode() {
  if (!process.versions.bun && suitsAgents(process.version)) return process.execPath;
  const prefix = join(CACHE, "node");
  const cached = join(prefix, "bin/node");
  const found = [cached, findProgram("node")].find((node) => node && suitsAgents(versionOf(node)));
  if (found) return found;
  if (!findProgram("micromamba")) {
    throw new ScriptError(
      `The pinned agents need Node 22.19 or newer, and this is ${process.version}.\n` +
        "Install Node 24 (with nvm: `nvm install 24`), or put micromamba on PATH, and run this again.",
    );
  }
  console.error("Installing Node 24 for the agents into .cache/node");
  rmSync(prefix, { recursive: true, force: true });
  run(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", "nodejs=24"]);
  return cached;
}
