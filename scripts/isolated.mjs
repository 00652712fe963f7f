// Runs a command with no route out and none of the user's environment, so that no real key can be spent.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT, SYSTEM_PATH, TOOLCHAIN_BIN } from "./paths.mjs";
import { runAsScript, runAttached, ScriptError } from "./programs.mjs";

/** Tests host their own "public" and "private" servers on these ranges, which lead only to this namespace. */
const LOCAL_RANGES = ["203.0.113.0/24", "10.99.0.0/24"];

/** The arguments of `unshare`. An ordinary user holds capabilities only until the network is configured. */
function unshareArguments(command) {
  const isRoot = process.getuid() === 0;
  const userNamespace = isRoot ? [] : ["--user", "--map-current-user", "--keep-caps"];
  const dropCapabilities = isRoot ? [] : ["setpriv", "--inh-caps=-all", "--ambient-caps=-all", "--"];
  const routes = LOCAL_RANGES.map((range) => `ip route add local ${range} dev lo`);
  const script = ["ip link set lo up", ...routes, 'exec "$@"'].join(" && ");
  return [...userNamespace, "--net", "sh", "-c", script, "isolated", ...dropCapabilities, ...command];
}

function requireNamespaces() {
  const probe = spawnSync("unshare", unshareArguments(["true"]), { env: { PATH: SYSTEM_PATH }, encoding: "utf8" });
  if (probe.status === 0) return;
  throw new ScriptError(
    `Cannot make a network namespace: ${probe.error?.message ?? probe.stderr.trim()}\n` +
      "This needs Linux with namespaces allowed. In a container, add --privileged. On Ubuntu, run:\n" +
      "  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0",
  );
}

/** Plain `bun test` finds only the unit tests. In here it is safe to find them all. */
function withWholeSuite(command) {
  const [program, verb, ...rest] = command;
  const isPlain = program === "bun" && verb === "test" && !rest.some((word) => word.startsWith("--config"));
  return isPlain ? [program, verb, `--config=${join(ROOT, "test/bunfig.toml")}`, ...rest] : command;
}

/** Resolves to the command's exit code. `env` adds to the cleared environment; other options are `spawn`'s. */
export async function runIsolated(command, { env = {}, ...options } = {}) {
  requireNamespaces();
  const home = mkdtempSync(join(tmpdir(), "tangle-home-"));
  const { TERM, CI, NO_COLOR } = process.env;
  try {
    return await runAttached(["unshare", ...unshareArguments(withWholeSuite(command))], {
      env: {
        PATH: `${TOOLCHAIN_BIN}:${SYSTEM_PATH}`,
        HOME: home,
        TANGLE_TEST_ISOLATED: "1",
        // A socket is not behind the namespace, so the default daemon is kept out of reach by name.
        DOCKER_HOST: `unix://${home}/no-daemon.sock`,
        KUBECONFIG: `${home}/no-cluster`,
        TERM,
        CI,
        NO_COLOR,
        ...env,
      },
      ...options,
    });
  } finally {
    rmSync(home, { recursive: true, force: true, maxRetries: 3 });
  }
}

await runAsScript(import.meta.url, (command) => {
  if (command.length === 0) throw new ScriptError("Usage: node scripts/isolated.mjs <command...>");
  return runIsolated(command);
});
