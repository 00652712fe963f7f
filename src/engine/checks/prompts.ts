// What an agent is told about its check.
import { checkError, proofLines } from "../../api/proof.ts";
import type { Verification, VerifyRequest } from "../../api/verification.ts";

const NAMED_TESTS = 30;
const OUTPUT_CHARACTERS = 8000;
/** Durations, clock times, addresses and temporary names, which differ between two runs of the same failure. */
const NOISE =
  /duration_ms\W+[\d.]+|[\d.]+ ?(m?s|sec\w*)\b|\d\d?:\d\d:\d\d\S*|0x[\da-f]+|\/tmp\S*|(reporters-|tmp_)\S+/gi;

export function checkNotice(
  { command, protectDefaults = true, acceptTests }: VerifyRequest,
  when = "When you finish",
): string {
  const notice = `${when}, the work is checked in a fresh copy of the project with this command:\n\n${command}`;
  if (!protectDefaults || acceptTests) return notice;
  return `${notice}\n\nThe tests that exist now have to run and pass. Change one only if the task makes it wrong.`;
}

export function failureNotice(verification: Verification): string {
  const { failure, output, protectedChanged } = verification;
  const hasRun = failure?.code !== "NO_CHANGES";
  const parts = [
    `${checkError(verification).message}.`,
    hasRun && proofLines(verification, NAMED_TESTS).join("\n"),
    protectedChanged.length > 0 && `The work must also pass without your changes to: ${protectedChanged.join(", ")}`,
    hasRun && output.trim() && `The end of its output:\n\n${output.slice(-OUTPUT_CHARACTERS).trim()}`,
    hasRun ? "Find the cause and fix it." : "Carry out the task by changing the files.",
  ];
  return parts.filter(Boolean).join("\n\n");
}

/** The same for two runs that failed in the same way. Parallel tests print in any order. */
export function failureKey({ failure, tests, output }: Verification): string {
  const lines = output.replace(NOISE, "").split("\n").sort();
  return Bun.SHA256.hash(JSON.stringify([failure?.code, tests, lines]), "hex");
}
