// Bun downloads a platform's runtime the first time that it compiles for it, which it cannot do in isolation.
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BUN_RUNTIMES, TOOLCHAIN_BIN } from "../../paths.mjs";
import { run, versionOf } from "../../programs.mjs";

const BUN = join(TOOLCHAIN_BIN, "bun");
const TARGETS = ["linux-x64-musl", "linux-arm64", "linux-arm64-musl", "darwin-arm64"];

function compileFor(target) {
  console.error(`Fetching Bun for ${target}`);
  const cwd = mkdtempSync(join(tmpdir(), "tangle-runtime-"));
  try {
    writeFileSync(join(cwd, "empty.js"), "");
    const env = { ...process.env, BUN_INSTALL_CACHE_DIR: BUN_RUNTIMES };
    run([BUN, "build", "--compile", `--target=bun-${target}`, "empty.js"], { cwd, env });
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

export function ensureBunRuntimes() {
  const version = versionOf(BUN);
  const isCached = (target) => existsSync(join(BUN_RUNTIMES, `bun-${target.replace("arm64", "aarch64")}-v${version}`));
  for (const target of TARGETS) if (!isCached(target)) compileFor(target);
}
