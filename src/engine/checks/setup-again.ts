// Set-up in a check's sandbox, where the agent's work has made its first result stale.
import type { VerifyRequest } from "../../api/verification.ts";
import { unmatchedGlobs } from "../../workspace/protect/globs.ts";
import { changedManifests, describeDependencies } from "../../workspace/snapshot/manifests.ts";
import { foldersOf, namePaths } from "../../workspace/tree/paths.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { howToAllow, limitOf } from "../sandboxes/network.ts";
import type { Script } from "../sandboxes/output.ts";
import { runSetup, setupFailure } from "../sandboxes/setup.ts";
import type { SandboxTemplate } from "../store/templates.ts";

/** Network failures in set-up's output. The gateway misses those that bypass it, and a registry's own errors. */
const OUTAGE =
  /\b(ENOTFOUND|EAI_AGAIN|ECONN(REFUSED|RESET)|ETIMEDOUT|E(NET|HOST)UNREACH|E(429|5\d\d))\b|could not resolve (host|proxy)|failure in name resolution|network is unreachable|connection (refused|reset|timed out)|bad gateway|service unavailable|gateway time-?out|too many requests/i;

const COMMAND_NOT_FOUND = 127;

interface Rerun {
  command: string;
  /** Why it runs again, worded to follow "because". */
  reason: string;
}

export async function planRerun(
  { snapshot, dependencies, setup }: SandboxTemplate,
  commit: string,
): Promise<Rerun | undefined> {
  if (commit === snapshot.base) return undefined;
  const manifests = await changedManifests({ gitDir: snapshot.store }, snapshot.base, commit);
  if (manifests.length > 0) {
    const command = setup ?? (await describeDependencies(snapshot, commit)).defaultCommand;
    return command ? { command, reason: `the agent changed ${namePaths(manifests)}` } : undefined;
  }
  if (!setup || !dependencies.built) return undefined;
  const built = namePaths(dependencies.built.paths);
  return { command: setup, reason: `the agent changed the source that it built ${built} from` };
}

/**
 * Runs the agent's manifests and code, so it gets no more network than the agent had.
 * Returns a failure that is the agent's doing, and throws one that is the network's or the machine's.
 */
export async function rerunSetup(
  guest: Guest,
  script: Script,
  { reason }: Rerun,
  { network, setup }: SandboxTemplate,
  signal: AbortSignal,
): Promise<{ exitCode: number; message: string } | undefined> {
  const subject = `Set-up (${script.command}) ran again because ${reason}, and`;
  const exitCode = await runSetup(guest, script, signal, subject);
  if (exitCode === 0) return undefined;
  const message = `${subject} failed with exit code ${exitCode}`;
  // The default installer may never have been needed before, so its absence is not the agent's fault.
  if (exitCode === COMMAND_NOT_FOUND && !setup) throw setupFailure(script, message);
  if (!guest.gateway.sawUnreachableHost && !OUTAGE.test(script.output)) return { exitCode, message };
  const { refusedHosts } = guest.gateway;
  const limit = limitOf(network);
  if (!limit) {
    const advice = "It could not reach a host. Try again when the network is back; a private host needs --allow-host.";
    throw setupFailure(script, message, advice);
  }
  const remedy = refusedHosts.length > 0 ? howToAllow(refusedHosts, network) : "Allow the host of your registry.";
  throw setupFailure(script, message, `It has only the agent's network (${limit}). ${remedy}`);
}

/** What the user should hear about a check before the turn is paid for. */
export async function checkWarnings(template: SandboxTemplate, { protect = [] }: VerifyRequest): Promise<string[]> {
  const { snapshot, dependencies, network } = template;
  const warnings = (await unmatchedGlobs(snapshot, protect)).map(
    (glob) => `--protect ${glob} matches nothing in the source, so it only keeps new files from the check.`,
  );
  const limit = limitOf(network);
  if (!dependencies.built || !limit) return warnings;
  const rerun = `Set-up builds ${namePaths(dependencies.built.paths)}, so it runs again for the check, under ${limit}.`;
  return [...warnings, `${rerun} If it needs more than that, move the build from --setup to --verify.`];
}

/** Build output to remove first, so that nothing built from a deleted source survives. Included files stay. */
export function staleBuild({ snapshot, dependencies }: SandboxTemplate): string[] {
  const included = Object.keys(snapshot.included ?? {});
  const kept = new Set([...included, ...foldersOf(included)]);
  return dependencies.built?.paths.filter((path) => !kept.has(path)) ?? [];
}
