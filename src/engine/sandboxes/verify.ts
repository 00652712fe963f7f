import type { Changes } from "../../api/changes.ts";
import type { Verification, VerifyChanges, VerifyRequest } from "../../api/prompt.ts";
import { TangleError } from "../../base/errors.ts";
import { DEFAULTS } from "../../base/names.ts";
import { packFor } from "../../workspace/changes/store.ts";
import { unmatchedGlobs } from "../../workspace/protect/globs.ts";
import { protectedResult } from "../../workspace/protect/protect.ts";
import { foldersOf } from "../../workspace/tree/paths.ts";
import { withDeadline } from "../deadline.ts";
import type { Context } from "../engine.ts";
import type { SandboxTemplate } from "../store/templates.ts";
import { Script } from "./script.ts";
import { planRerun, rerunSetup, rerunWarnings } from "./setup-again.ts";

/** What the user should hear about a check before the turn is paid for. */
export async function checkWarnings(template: SandboxTemplate, { protect }: VerifyRequest): Promise<string[]> {
  const unmatched = await unmatchedGlobs(template.snapshot, protect);
  return [
    ...unmatched.map(
      (glob) => `--protect ${glob} matches nothing in the source, so it only keeps new files from the check.`,
    ),
    ...rerunWarnings(template),
  ];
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
  { pool, caller, signal }: Pick<Context, "pool" | "caller" | "signal">,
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
    const exitCode = await withDeadline(
      signal,
      timeoutMs,
      () => timeout,
      (cut) => check.run(guest, cut),
    ).catch((error) => (error === timeout ? null : Promise.reject(error)));
    return verdict(exitCode, check);
  });
}
