import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, realpathSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { ROOT, TOOLCHAIN_BIN } from "./paths.mjs";

const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

/** A failure whose message says all that the user needs, so no stack is printed. */
export class ScriptError extends Error {}

export function findProgram(name, searchPath = process.env.PATH ?? "") {
  return searchPath
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

const failure = (command, why) => new ScriptError(`\`${command.join(" ")}\` failed: ${why}`);

/** Runs a command with its output on stderr, leaving stdout to the script's own result. Throws if it fails. */
export function run([program, ...args], options = {}) {
  const { status, signal, error, stdout } = spawnSync(program, args, {
    cwd: ROOT,
    stdio: ["ignore", 2, 2],
    ...options,
  });
  if (status === 0) return stdout;
  throw failure([program, ...args], error?.message ?? signal ?? `exit code ${status}`);
}

/** Like `run`, but other commands can be run while it works. */
export async function runAside([program, ...args], options = {}) {
  const child = spawn(program, args, { cwd: ROOT, stdio: ["ignore", 2, 2], ...options });
  const [status, signal] = await once(child, "exit").catch((error) => [undefined, error.message]);
  if (status !== 0) throw failure([program, ...args], signal ?? `exit code ${status}`);
}

/** What a command prints. Throws if it fails. */
export const outputOf = (command, options) =>
  run(command, { stdio: ["ignore", "pipe", 2], encoding: "utf8", ...options }).trim();

/** Runs a command on our terminal, passes it our signals (as `killSignal`, if given), and resolves to its exit code. */
export async function runAttached([program, ...args], options = {}) {
  const child = spawn(program, args, { stdio: "inherit", ...options });
  const forward = (signal) => child.kill(options.killSignal ?? signal);
  for (const signal of ENDING_SIGNALS) process.on(signal, forward);
  try {
    const [code, signal] = await once(child, "exit");
    return code ?? 128 + constants.signals[signal];
  } finally {
    for (const signal of ENDING_SIGNALS) process.off(signal, forward);
  }
}

/** Aborts on Ctrl-C and the like, which then no longer end the process before it has cleaned up. */
export function interruption() {
  const controller = new AbortController();
  for (const signal of ENDING_SIGNALS) process.on(signal, () => controller.abort(new ScriptError("Interrupted.")));
  return controller.signal;
}

/** The user's environment, with the pinned programs first on its PATH. */
export const withToolchain = () => ({ ...process.env, PATH: [TOOLCHAIN_BIN, process.env.PATH].join(delimiter) });

export const runPackageScript = (name) => run(["bun", "run", name], { env: withToolchain() });

/** What `program --version` prints, or undefined if it does not run. */
export function versionOf(program) {
  const { status, stdout } = spawnSync(program, ["--version"], { encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

/** Calls `main` when the module at `moduleUrl` was run rather than imported. It may return an exit code. */
export async function runAsScript(moduleUrl, main) {
  if (!existsSync(process.argv[1] ?? "") || realpathSync(process.argv[1]) !== fileURLToPath(moduleUrl)) return;
  try {
    process.exitCode = (await main(process.argv.slice(2))) ?? 0;
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    console.error(error.message);
    process.exitCode = 1;
  }
}
