import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { ACP_BIN, ROOT } from "../../paths.mjs";
import { ensureNpmPackages } from "../npm-packages.mjs";
import { ensurePythonProgram } from "../python.mjs";
import { link } from "../toolchain.mjs";

const FOLDER = join(ROOT, "test/toolchain/acp");

export async function ensureAcpAgents() {
  await ensureNpmPackages(FOLDER);
  mkdirSync(ACP_BIN, { recursive: true });
  for (const name of ["gemini", "copilot", "qwen", "cline"])
    link(name, join(FOLDER, "node_modules/.bin", name), ACP_BIN);
  link("hermes", ensurePythonProgram("hermes", ["hermes-agent[acp,mcp]==0.19.0"]), ACP_BIN);
}
