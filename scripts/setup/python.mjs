import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../paths.mjs";
import { run } from "../programs.mjs";

const FOLDER = join(ROOT, ".cache/python");
const PACKAGES = ["uv==0.14.0", "poetry==2.2.1"];

/** The Python package managers that the tests run. */
export function ensurePythonTools() {
  const mark = join(FOLDER, "installed");
  if (existsSync(mark) && readFileSync(mark, "utf8") === PACKAGES.join()) return;
  console.error(`Installing ${PACKAGES.join(" ")}`);
  run(["/usr/bin/python3", "-m", "venv", FOLDER]);
  run([join(FOLDER, "bin/pip"), "install", "--quiet", "--disable-pip-version-check", ...PACKAGES]);
  writeFileSync(mark, PACKAGES.join());
}
