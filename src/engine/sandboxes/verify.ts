import type { Changes } from "../../contract/changes.ts";
import { TangleError } from "../../contract/errors.ts";
import { DEFAULTS } from "../../contract/names.ts";
import type { Verification, VerifyChanges, VerifyRequest } from "../../contract/prompt.ts";
import { foldersOf } from "../../contract/tree/paths.ts";
import { withDeadline } from "../deadline.ts";
import type { Context } from "../engine.ts";
import type { Blueprint } from "../store/store.ts";
import { packFor } from "../workspace/changes.ts";
import { protectedResult } from "../workspace/protect.ts";
import { unmatchedGlobs } from "../workspace/protect-globs.ts";
import { Script } from "./script.ts";
import { planRerun, rerunSetup, rerunWarnings } from "./setup-again.ts";

/** What the user should hear about a check before the turn is paid for. */
export async function checkWarnings(blueprint: Blueprint, { protect }: VerifyRequest): Promise<string[]> {
  const unmatched = await unmatchedGlobs(blueprint.snapshot, protect);
  return [
    ...unmatched.map(
      (glob) => `--protect ${glob} matches nothing in the source, so it only keeps new files from the check.`,
    ),
    ...rerunWarnings(blueprint),
  ];
}

/** Removed before building again, or a deleted source would live on in its output. Included files cannot be rebuilt. */
function staleBuild({ snapshot, dependencies }: Blueprint): string[] {
  const included = Object.keys(snapshot.included ?? {});
  const kept = new Set([...included, ...foldersOf(included)]);
  return dependencies.built?.paths.filter((path) => !kept.has(path)) ?? [];
}

/**
 * Runs the user's check on exactly what they would apply, in a sandbox that the agent never touched and with
 * protected files put back. A check that fails is a result; anything that stops it from running is thrown.
 */
export async function verifyChanges(
  { pool, caller, signal }: Context,
  blueprint: Blueprint,
  changes: Changes,
  request: VerifyChanges,
  show: (text: string) => void,
): Promise<Verification> {
  const { snapshot } = blueprint;
  const { command, timeoutMs = DEFAULTS.verifyTimeoutMs } = request;
  const result = await protectedResult(snapshot, changes, request);
  const { commit, protectedChanged } = result;
  const rerun = await planRerun(blueprint, result);
  const remove = rerun ? staleBuild(blueprint) : [];
  return pool.useTemporary(blueprint, caller, async (box) => {
    await box.feed({ op: "restore", commit, remove }, packFor(snapshot, commit), signal);
    let startedAt = performance.now();
    const verdict = (exitCode: number | null, { output }: Script): Verification => {
      const durationMs = Math.round(performance.now() - startedAt);
      return { command, passed: exitCode === 0, exitCode, durationMs, output, protectedChanged };
    };
    if (rerun) {
      show(`Set-up runs again because ${rerun.reason}: ${rerun.command}\n`);
      const setup = new Script(rerun.command, show);
      const failure = await rerunSetup(box, setup, rerun, blueprint, signal);
      if (failure) return { ...verdict(failure.exitCode, setup), setupFailure: failure.message };
    }
    if (request.overlay) {
      const tar = new Blob([Buffer.from(request.overlay, "base64")]).stream();
      await box.feed({ op: "unpack", into: "workspace" }, tar, signal);
    }
    const check = new Script(command, show);
    const timeout = new TangleError("VERIFY_TIMEOUT", "The check timed out");
    startedAt = performance.now();
    const exitCode = await withDeadline(
      signal,
      timeoutMs,
      () => timeout,
      (cut) => check.run(box, cut),
    ).catch((error) => (error === timeout ? null : Promise.reject(error)));
    return verdict(exitCode, check);
  });
}
