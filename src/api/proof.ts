// What a check proved: in words for every report, as an error, and as a receipt. No I/O.
import { type ErrorAdvice, TangleError } from "../base/errors.ts";
import { formatCount, plural } from "../base/format.ts";
import { someOf } from "./some-of.ts";
import type { Author, NamedTests, Receipt, TestCounts, Verification } from "./verification.ts";

const SHOWN_TESTS = 5;

export const nameTests = ({ count, names }: NamedTests, limit: number = SHOWN_TESTS): string =>
  someOf(names, limit, count);

function countsText(counts: TestCounts): string {
  const parts = Object.entries(counts).flatMap(([status, count]) => (count ? `${formatCount(count)} ${status}` : []));
  return parts.join(", ") || "none ran";
}

function newTestsText({ failOnOriginal, passingOnOriginal }: NonNullable<Verification["newTests"]>): string {
  if (!failOnOriginal) return "The agent's tests also pass on the original code, so they do not show the change";
  const but = passingOnOriginal.count > 0 ? `, but for ${nameTests(passingOnOriginal)}` : "";
  return `The agent's tests fail on the original code${but}`;
}

/** `limit` is how many tests each line names. */
export function proofLines(
  { evidence, baseline, tests, newTests, testsChanged }: Partial<Verification>,
  limit?: number,
): string[] {
  const lines: string[] = [];
  if (evidence === "exit-code" && baseline) {
    const before = baseline.exitCode === null ? "did not finish" : baseline.exitCode === 0 ? "passed" : "failed";
    lines.push(`Only the exit code was seen, as there was no test report. Before the work, the check ${before}`);
  }
  if (tests) lines.push(`Tests: ${countsText(tests.after)}. Before: ${countsText(tests.before)}`);
  const lists = {
    Fixed: tests?.fixed,
    Broken: tests?.broken,
    "Failing already": tests?.stillFailing,
    "No longer run": tests?.missing,
    "Now skipped": tests?.skipped,
    New: tests?.added,
    "New and failing": tests?.addedFailing,
    "Failing as first written": testsChanged?.failingOriginals,
  };
  for (const [label, named] of Object.entries(lists))
    if (named?.count) lines.push(`${label}: ${nameTests(named, limit)}`);
  if (newTests) lines.push(newTestsText(newTests));
  return lines;
}

/** Why tests that exited 0 are no pass, worded to follow "The check". */
export function lostTestsReason({ missing, skipped }: Record<"missing" | "skipped", NamedTests>): string | undefined {
  if (skipped.count > 0) return `skipped ${plural(skipped.count, "test")} that must run: ${nameTests(skipped)}`;
  if (missing.count > 0) return `did not run ${plural(missing.count, "test")} that ran before: ${nameTests(missing)}`;
}

export function checkError({ command, failure, setupFailure }: Verification, advice?: ErrorAdvice): TangleError {
  const { code = "VERIFY_FAILED", reason = "failed" } = failure ?? {};
  return new TangleError(code, setupFailure ?? `The check (${command}) ${reason}`, advice);
}

/** The changes to protected files that somebody should read before they are applied. */
export const filesToReview = (verification: Verification | undefined): string[] =>
  verification?.protectedAccepted ? [] : (verification?.protectedChanged ?? []);

export function receiptOf(verification: Verification | undefined, author: Author): Receipt | undefined {
  if (!verification?.subject) return undefined;
  const { passed, failure, exitCode, evidence, tests, newTests, subject } = verification;
  return { receiptVersion: 1, passed, failure, ...subject, exitCode, evidence, tests, newTests, ...author };
}
