import { join } from "node:path";
import { INFRA_CACHE } from "../../paths.mjs";
import { ensureCondaPackages } from "../conda.mjs";
import { ensurePythonProgram } from "../python.mjs";

/** Harbor needs a newer Python than Debian 12 has. */
const PYTHON_BIN = join(INFRA_CACHE, "python-3.12/bin");

export function ensureHarbor() {
  ensureCondaPackages(PYTHON_BIN, ["python=3.12"]);
  ensurePythonProgram("harbor", ["harbor==0.26.0"], join(PYTHON_BIN, "python"));
}
