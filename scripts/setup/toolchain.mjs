import { existsSync, mkdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT, TOOLCHAIN_BIN } from "../paths.mjs";
import { findProgram, ScriptError } from "../programs.mjs";

export const TOOLCHAIN_PACKAGE = join(ROOT, "test/toolchain");

function agentExecutables() {
  const platform = `${process.platform}-${process.arch}`;
  const installed = (path) => join(TOOLCHAIN_PACKAGE, "node_modules", path);
  return {
    // Without install scripts, the `bin` entries of these two are placeholders.
    claude: installed(`@anthropic-ai/claude-code-${platform}/claude`),
    opencode: installed(`opencode-${platform}/bin/opencode`),
    codex: installed(".bin/codex"),
    pi: installed(".bin/pi"),
    kimi: installed(".bin/kimi"),
    pnpm: installed(".bin/pnpm"),
    srt: installed(".bin/srt"),
  };
}

export function link(name, executable, folder = TOOLCHAIN_BIN) {
  if (!executable || !existsSync(executable)) {
    throw new ScriptError(`There is no ${name} for this platform at ${executable ?? "any folder on PATH"}`);
  }
  const target = realpathSync(executable);
  const path = join(folder, name);
  if (existsSync(path) && realpathSync(path) === target) return;
  rmSync(path, { force: true });
  symlinkSync(target, path);
}

export function linkToolchain({ node, bun }) {
  const besideNode = (name) => findProgram(name, dirname(node)) ?? findProgram(name);
  const executables = { node, npm: besideNode("npm"), npx: besideNode("npx"), bun, ...agentExecutables() };
  mkdirSync(TOOLCHAIN_BIN, { recursive: true });
  for (const [name, executable] of Object.entries(executables)) link(name, executable);
}
