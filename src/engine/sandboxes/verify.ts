// The user's check of an agent's work, and the set-up that may have to run again before it.

import type { Changes } from "../../api/changes.ts";
import type { Verification, VerifyChanges, VerifyRequest } from "../../api/prompt.ts";
import { TangleError } from "../../base/errors.ts";
import { DEFAULTS } from "../../base/names.ts";
import { packFor } from "../../workspace/changes/store.ts";
import { unmatchedGlobs } from "../../workspace/protect/globs.ts";
import { type ProtectedResult, protectedResult } from "../../workspace/protect/protect.ts";
import { changedManifests, describeDependencies } from "../../workspace/snapshot/manifests.ts";
import { foldersOf, namePaths } from "../../workspace/tree/paths.ts";
import { withDeadline } from "../deadline.ts";
import type { SandboxContext } from "../engine.ts";
import type { SandboxTemplate } from "../store/templates.ts";
import type { Guest } from "./guest.ts";
import { howToAllow, limitOf } from "./network.ts";
import { Script } from "./output.ts";
import { runSetup, setupFailure } from "./setup.ts";

/** Network failures in set-up's output. The gateway misses those that bypass it, and a registry's own errors. */
const OUTAGE =
  /\b(ENOTFOUND|EAI_AGAIN|ECONN(REFUSED|RESET)|ETIMEDOUT|E(NET|HOST)UNREACH|E(429|5\d\d))\b|could not resolve (host|proxy)|failure in name resolution|network is unreachable|connection (refused|reset|timed out)|bad gateway|service unavailable|gateway time-?out|too many requests/i;

const COMMAND_NOT_FOUND = 127;

/** Set-up in a check's sandbox, when the agent's work has made its first result stale. */
interface Rerun {
  command: string;
  /** Why it runs again, worded to follow "because". */
  reason: string;
}

async function planRerun(
  { snapshot, dependencies, setup }: SandboxTemplate,
  { commit, manifestChanged }: ProtectedResult,
): Promise<Rerun | undefined> {
  if (manifestChanged) {
    const command = setup ?? (await describeDependencies(snapshot, commit)).defaultCommand;
    const manifests = await changedManifests({ gitDir: snapshot.store }, snapshot.base, commit);
    return command ? { command, reason: `the agent changed ${namePaths(manifests)}` } : undefined;
  }
  if (!setup || !dependencies.built || commit === snapshot.base) return undefined;
  const built = namePaths(dependencies.built.paths);
  return { command: setup, reason: `the agent changed the source that it built ${built} from` };
}

/**
 * Runs the agent's manifests and code, so it gets no more network than the agent had.
 * Returns a failure that is the agent's doing, and throws one that is the network's or the machine's.
 */
async function rerunSetup(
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
export async function checkWarnings(template: SandboxTemplate, { protect }: VerifyRequest): Promise<string[]> {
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
function staleBuild({ snapshot, dependencies }: SandboxTemplate): string[] {
  const included = Object.keys(snapshot.included ?? {});
  const kept = new Set([...included, ...foldersOf(included)]);
  return dependencies.built?.paths.filter((path) => !kept.has(path)) ?? [];
}

/**
 * Runs the user's check on exactly what they would apply, in a sandbox that the agent never touched and with
 * protected files put back. A check that fails is a result; anything that stops it from running is thrown.
 */
export async function verifyChanges(
  { pool, caller, signal }: SandboxContext,
  template: SandboxTemplate,
  changes: Changes,
  request: VerifyChanges,
  show: (text: string) => void,
): Promise<Verification> {
  const { snapshot } = template;
  const { command, timeoutMs = DEFAULTS.verifyTimeoutMs } = request;
  const result = await protectedResult(snapshot, changes, request);
  const { commit, protectedChanged } = result;
  const rerun = await planRerun(template, result);
  const remove = rerun ? staleBuild(template) : [];
  return pool.useTemporary(template, caller, async (guest) => {
    await guest.feed({ op: "restore", commit, remove }, packFor(snapshot, commit), signal);
    let startedAt = performance.now();
    const verdict = (exitCode: number | null, { output }: Script): Verification => {
      const durationMs = Math.round(performance.now() - startedAt);
      return { command, passed: exitCode === 0, exitCode, durationMs, output, protectedChanged };
    };
    if (rerun) {
      show(`Set-up runs again because ${rerun.reason}: ${rerun.command}\n`);
      const setup = new Script(rerun.command, show);
      const failure = await rerunSetup(guest, setup, rerun, template, signal);
      if (failure) return { ...verdict(failure.exitCode, setup), setupFailure: failure.message };
    }
    if (request.overlay) {
      const tar = new Blob([Buffer.from(request.overlay, "base64")]).stream();
      await guest.feed({ op: "unpack", into: "workspace" }, tar, signal);
    }
    const check = new Script(command, show);
    const timeout = new TangleError("VERIFY_TIMEOUT", "The check timed out");
    startedAt = performance.now();
    const checking = withDeadline(signal, timeoutMs, timeout, (cut) => check.run(guest, cut));
    const exitCode = await checking.catch((error) => (error === timeout ? null : Promise.reject(error)));
    return verdict(exitCode, check);
  });
}
