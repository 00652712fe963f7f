import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CACHE } from "../paths.mjs";
import { run } from "../programs.mjs";

/** The Python package managers that the tests run. */
export const ensurePythonTools = () => ensurePythonProgram("python", ["uv==0.14.0", "poetry==2.2.1"]);

/** Installs `packages` in an environment of their own, and returns the path of its program `name`. */
export function ensurePythonProgram(name, packages, python = "/usr/bin/python3") {
  const folder = join(CACHE, name);
  const mark = join(folder, "installed");
  if (!existsSync(mark) || readFileSync(mark, "utf8") !== packages.join()) {
    console.error(`Installing ${packages.join(" ")}`);
    run([python, "-m", "venv", "--clear", folder]);
    const pip = [join(folder, "bin/pip"), "install", "--quiet", "--disable-pip-version-check"];
    run([...pip, ...packages]);
    writeFileSync(mark, packages.join());
  }
  return join(folder, "bin", name);
}
