import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { LLAMA_BIN, LOCAL_MODEL, ROOT } from "../../paths.mjs";
import { run } from "../../programs.mjs";
import { ensureCondaPackages } from "../conda.mjs";
import { ensurePythonProgram } from "../python.mjs";

const SOURCE = "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main";
const FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"];

export function ensureLocalModel() {
  ensureCondaPackages(LLAMA_BIN, ["llama.cpp=9222=cpu*"]);
  if (existsSync(LOCAL_MODEL)) return;
  console.error(`Downloading ${SOURCE}`);
  const folder = `${LOCAL_MODEL}-source`;
  mkdirSync(folder, { recursive: true });
  for (const name of FILES) run(["curl", "-fsSL", "--retry", "3", "-o", join(folder, name), `${SOURCE}/${name}`]);
  const python = join(dirname(ensurePythonProgram("gguf", ["gguf==0.17.1"])), "python");
  run([python, join(ROOT, "scripts/setup/infra/to-gguf.py"), folder, join(folder, "model.gguf")]);
  renameSync(join(folder, "model.gguf"), LOCAL_MODEL);
  rmSync(folder, { recursive: true });
}
