import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { sandboxOwner } from "../sandbox-user.ts";
import { searchPath } from "../tool-variables.ts";

export interface Bubblewrap {
  path: string;
  version: string;
  hasOverlay: boolean;
}

const OTHER_RUNTIMES = "or use --runtime host, which gives a private copy but no isolation";

/**
 * Started by root, a process in a user namespace is still root to the host's files. So root builds the sandbox
 * with no user namespace, keeping just the two capabilities with which the guest becomes someone else.
 */
export const ISOLATION_FLAGS: readonly string[] = [
  ...["--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try"],
  ...["--die-with-parent", "--new-session", "--cap-drop", "ALL"],
  ...(sandboxOwner ? ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"] : ["--unshare-user"]),
];

async function run(argv: string[]): Promise<{ ok: boolean; output: string }> {
  const child = Bun.spawn(argv, { env: {}, stdio: ["ignore", "pipe", "pipe"] });
  const [stdout, stderr, exitCode] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  return { ok: exitCode === 0, output: (stdout + stderr).trim() };
}

async function namespacesForbidden(output: string): Promise<TangleError> {
  const what = "The local runtime cannot isolate a sandbox on this machine";
  const apparmorRule = Bun.file("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
  if (!sandboxOwner && (await apparmorRule.text().catch(() => "")).trim() === "1") {
    return new TangleError("RUNTIME_UNAVAILABLE", what, {
      cause: `AppArmor forbids user namespaces to ordinary users (${output})`,
      nextStep: `Give bwrap an AppArmor profile or lift the rule, ${OTHER_RUNTIMES}.`,
      fix: "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0",
    });
  }
  return new TangleError("RUNTIME_UNAVAILABLE", what, {
    cause: `namespaces are forbidden here, as in most CI containers (${output})`,
    nextStep: `Allow them (docker run --privileged; sysctl user.max_user_namespaces), ${OTHER_RUNTIMES}.`,
    fix: "export TANGLE_RUNTIME=host",
  });
}

const working = new Map<string, Bubblewrap>();

/** Finds bubblewrap and proves that it can make a sandbox here. Only success is remembered. */
export async function findBubblewrap(caller: CallerEnv): Promise<Bubblewrap> {
  if (process.platform !== "linux") {
    throw new TangleError("RUNTIME_UNAVAILABLE", "The local runtime needs Linux", {
      nextStep: `Use --runtime docker, ${OTHER_RUNTIMES}.`,
    });
  }
  const path = Bun.which("bwrap", { PATH: searchPath(caller).join(":") });
  if (!path) {
    throw new TangleError("RUNTIME_UNAVAILABLE", "The local runtime needs bubblewrap", {
      cause: "there is no bwrap on your PATH",
      nextStep: `Install your distribution's bubblewrap package, ${OTHER_RUNTIMES}.`,
      fix: "sudo apt-get install bubblewrap",
    });
  }
  const known = working.get(path);
  if (known) return known;
  const [trial, help] = await Promise.all([
    run([path, ...ISOLATION_FLAGS, "--ro-bind", "/", "/", "--proc", "/proc", path, "--version"]),
    run([path, "--help"]),
  ]);
  if (!trial.ok) throw await namespacesForbidden(trial.output);
  const found = { path, version: trial.output, hasOverlay: help.output.includes("--overlay-src") };
  working.set(path, found);
  return found;
}

const overlayVerdicts = new Map<string, Promise<boolean>>();

/** Whether an overlay mounts with these flags, and the command works in it. The kernel and the folder's file system both have a say. */
export function overlayWorks(
  bubblewrap: Bubblewrap,
  flags: () => Promise<string[]>,
  command?: string[],
): Promise<boolean> {
  const { path, hasOverlay } = bubblewrap;
  const trial = async (): Promise<boolean> =>
    hasOverlay &&
    command !== undefined &&
    (await run([path, ...ISOLATION_FLAGS, "--ro-bind", "/", "/", "--dev", "/dev", ...(await flags()), ...command])).ok;
  const verdict = overlayVerdicts.get(path) ?? trial();
  overlayVerdicts.set(path, verdict);
  return verdict;
}
