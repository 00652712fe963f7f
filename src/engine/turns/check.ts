// A turn's check, and what follows when it fails: another try, or an error that says how to go on.
import type { Changes } from "../../api/changes.ts";
import { checkError } from "../../api/proof.ts";
import type { Verification, VerifyRequest } from "../../api/verification.ts";
import type { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { failureKey, failureNotice } from "../checks/prompts.ts";
import { verifyChanges } from "../checks/verify.ts";
import { decodePrompt, type Turn } from "./plan.ts";

export async function checkTurn(turn: Turn, check: VerifyRequest, changes: Changes): Promise<Verification> {
  const { context, request, sandbox, emit } = turn;
  emit({ event: "verify.started", data: { command: check.command } });
  const show = (text: string): void => emit({ event: "verify.output", data: { text } });
  const task = decodePrompt(request);
  const verification = await verifyChanges(context, sandbox.template, changes, check, { task, show });
  emit({ event: "verify.completed", data: verification });
  return verification;
}

/** Readies the execution for another try, if it has one left. Changed tests are for the user to judge. */
export function retryAfter({ context, request, execution, emit }: Turn, verification: Verification): boolean {
  const allowed = request.verify?.retries ?? 0;
  const { count = 0, failures = [] } = execution.retry ?? {};
  if (count >= allowed || verification.failure?.code === "TESTS_CHANGED") return false;
  const key = failureKey(verification);
  if (failures.includes(key)) {
    const message = "The check failed in the same way as before, so no more retries are made";
    emit({ event: "warning", data: { code: "VERIFY_WARNING", message } });
    return false;
  }
  execution.retry = { count: count + 1, prompt: failureNotice(verification), failures: [...failures, key] };
  execution.answered = false;
  context.store.executions.update(execution.id, execution);
  emit({ event: "verify.retry", data: { retry: count + 1, of: allowed } });
  return true;
}

export function turnCheckError(
  { sandbox, session }: Turn,
  verification: Verification,
  { notes }: Changes,
): TangleError {
  const { command, exitCode, output, failure, protectedChanged } = verification;
  const review = `tangle sandbox diff ${sandbox.id}`;
  if (failure?.code === "VERIFY_TIMEOUT") {
    const nextStep = "Allow longer with --verify-timeout, or look at what the agent changed.";
    return checkError(verification, { nextStep, fix: review });
  }
  if (failure?.code === "TESTS_CHANGED") {
    const nextStep = "If the changes to the tests are right, apply the work. --accept-tests passes such work unasked.";
    return checkError(verification, { nextStep, fix: review });
  }
  const lacking = notes?.length ? "it ran on the diff, which leaves out some of the agent's work" : undefined;
  if (failure?.code === "NO_CHANGES") {
    const nextStep = "Read the agent's answer. If no change was needed, pass --allow-empty.";
    return checkError(verification, { cause: lacking, nextStep });
  }
  // The shell's codes for a command that it could not run, which is more often a typing slip than the agent's doing.
  const notRun = exitCode === 126 || exitCode === 127 ? output.trim().split("\n").at(-1) : undefined;
  const again = [`Make this pass: ${command}`, "--session", session.sessionId];
  return checkError(verification, {
    cause: notRun ?? lacking,
    nextStep: `Look at what the agent changed, or have it try again.${protectedChanged.length > 0 ? " If the task has to change the protected files, pass --no-protect." : ""}`,
    fix: `tangle agent prompt ${sandbox.id} ${shellJoin(again)}`,
  });
}
