// Set-up in a check's sandbox, when the agent's work has made its first result stale.

import type { ProtectedResult } from "../../workspace/protect/protect.ts";
import { changedManifests, describeDependencies } from "../../workspace/snapshot/manifests.ts";
import { namePaths } from "../../workspace/tree/paths.ts";
import type { SandboxTemplate } from "../store/templates.ts";
import type { Guest } from "./guest.ts";
import { howToAllow, limitOf } from "./network.ts";
import type { Script } from "./script.ts";
import { runSetup, setupFailure } from "./setup.ts";

/** Network failures in set-up's output. The gateway misses those that bypass it, and a registry's own errors. */
const OUTAGE =
  /\b(ENOTFOUND|EAI_AGAIN|ECONN(REFUSED|RESET)|ETIMEDOUT|E(NET|HOST)UNREACH|E(429|5\d\d))\b|could not resolve (host|proxy)|failure in name resolution|network is unreachable|connection (refused|reset|timed out)|bad gateway|service unavailable|gateway time-?out|too many requests/i;

const COMMAND_NOT_FOUND = 127;

export interface Rerun {
  command: string;
  /** Why it runs again, worded to follow "because". */
  reason: string;
}

export async function planRerun(
  { snapshot, dependencies, setup }: SandboxTemplate,
  { commit, manifestChanged }: ProtectedResult,
): Promise<Rerun | undefined> {
  if (manifestChanged) {
    const command = setup ?? (await describeDependencies(snapshot, commit)).defaultCommand;
    const manifests = await changedManifests({ gitDir: snapshot.store }, snapshot.base, commit);
    return command ? { command, reason: `the agent changed ${namePaths(manifests)}` } : undefined;
  }
  if (!setup || !dependencies.built || commit === snapshot.base) return undefined;
  return {
    command: setup,
    reason: `the agent changed the source that it built ${namePaths(dependencies.built.paths)} from`,
  };
}

export function rerunWarnings({ dependencies, network }: SandboxTemplate): string[] {
  const limit = limitOf(network);
  if (!dependencies.built || !limit) return [];
  return [
    `Set-up builds ${namePaths(dependencies.built.paths)}, so it runs again for the check, under ${limit}. If it needs more than that, move the build from --setup to --verify.`,
  ];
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
