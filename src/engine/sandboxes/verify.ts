import type { Changes } from "../../contract/changes.ts";
import { TangleError } from "../../contract/errors.ts";
import { DEFAULTS } from "../../contract/names.ts";
import type { Verification, VerifyRequest } from "../../contract/prompt.ts";
import { withDeadline } from "../deadline.ts";
import type { Context } from "../engine.ts";
import type { Blueprint } from "../store/store.ts";
import { packFor } from "../workspace/changes.ts";
import { describeDependencies } from "../workspace/manifests.ts";
import { protectedResult } from "../workspace/protect.ts";
import { Script } from "./script.ts";
import { runSetup } from "./setup.ts";

/**
 * Runs the user's check on exactly what they would apply, in a sandbox that the agent never touched and with
 * protected files put back. A check that fails is a result; anything that stops it from running is thrown.
 */
export async function verifyChanges(
  { pool, caller, signal }: Context,
  blueprint: Blueprint,
  changes: Changes,
  request: VerifyRequest,
  show: (text: string) => void,
): Promise<Verification> {
  const { snapshot } = blueprint;
  const { command, timeoutMs = DEFAULTS.verifyTimeoutMs } = request;
  const { commit, protectedChanged, manifestChanged } = await protectedResult(snapshot, changes, request);
  return pool.useTemporary(blueprint, caller, async (box) => {
    await box.feed({ op: "restore", commit }, packFor(snapshot, commit), signal);
    // The agent wrote these manifests, so this set-up gets no more network than the agent had.
    const setup = manifestChanged && (blueprint.setup ?? (await describeDependencies(snapshot, commit)).defaultCommand);
    if (setup) {
      show(`A manifest changed, so set-up runs again: ${setup}\n`);
      await runSetup(box, new Script(setup, show), signal);
    }
    const check = new Script(command, show);
    const timeout = new TangleError("VERIFY_TIMEOUT", "The check timed out");
    const startedAt = performance.now();
    const exitCode = await withDeadline(
      signal,
      timeoutMs,
      () => timeout,
      (cut) => check.run(box, cut),
    ).catch((error) => (error === timeout ? null : Promise.reject(error)));
    const durationMs = Math.round(performance.now() - startedAt);
    return { command, passed: exitCode === 0, exitCode, durationMs, output: check.output, protectedChanged };
  });
}
