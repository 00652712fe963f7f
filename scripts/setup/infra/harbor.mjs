import { join } from "node:path";
import { INFRA_CACHE } from "../../paths.mjs";
import { ensureCondaPackages } from "../conda.mjs";
import { ensurePythonProgram } from "../python.mjs";

/** Harbor needs a newer Python than Debian 12 has. */
const PYTHON_BIN = join(INFRA_CACHE, "python-3.12/bin");

/** The client and plugins that Harbor drives, in versions that speak to Debian's dockerd. */
export const COMPOSE_BIN = join(INFRA_CACHE, "compose/bin");

export function ensureHarbor() {
  ensureCondaPackages(COMPOSE_BIN, ["docker-cli=27", "docker-compose=2", "docker-buildx=0.17"]);
  ensureCondaPackages(PYTHON_BIN, ["python=3.12"]);
  ensurePythonProgram("harbor", ["harbor==0.26.0"], join(PYTHON_BIN, "python"));
}
