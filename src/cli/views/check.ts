// A check's verdict, and what it proved.
import { proofLines } from "../../api/proof.ts";
import type { Verification } from "../../api/verification.ts";
import { formatDuration } from "../format.ts";
import { oneLine, revealPath, sanitise } from "../sanitise.ts";
import type { Style } from "../terminal.ts";

const TAIL_LINES = 20;
const PATCH_LINES = 60;

function headline({ passed, exitCode, failure }: Verification): string {
  if (passed) return "Check passed";
  if (failure?.code === "NO_CHANGES") return "Nothing to check";
  if (failure?.code === "TESTS_CHANGED") return "Check passed on changed tests";
  if (exitCode === null) return "Check timed out";
  return exitCode === 0 ? "Check failed" : `Check failed with exit code ${exitCode}`;
}

function patchLines(patch: string, { dim, green, red }: Style): string[] {
  const lines = sanitise(patch).trimEnd().split("\n");
  const kept = lines.filter((line) => !/^(diff --git|index) /.test(line));
  const paint = (line: string): string =>
    line.startsWith("+") ? green(line) : line.startsWith("-") ? red(line) : line;
  const shown = kept.slice(0, PATCH_LINES).map(paint);
  return kept.length > PATCH_LINES ? [...shown, dim("… `tangle diff` has the rest")] : shown;
}

export function checkLines(check: Verification, style: Style): string {
  const { dim, green, red, yellow } = style;
  const { passed, exitCode, failure, testsChanged, protectedChanged } = check;
  const mark = passed ? green("✓") : failure?.code === "TESTS_CHANGED" ? yellow("!") : red("✗");
  const title = `${mark} ${headline(check)}: ${oneLine(check.command)}`;
  if (failure?.code === "NO_CHANGES") return title;
  const facts = [...(check.setupFailure ? [check.setupFailure] : []), ...proofLines(check)];
  const lines = [
    `${title} ${dim(`(${formatDuration(check.durationMs)})`)}`,
    ...facts.map((fact) => `  ${oneLine(fact)}`),
  ];
  const output = exitCode === 0 ? "" : sanitise(check.output).trimEnd();
  const quoted = (text: string[]): string[] => text.map((line) => `  ${dim("│")} ${line}`);
  if (output) lines.push(...quoted(output.split("\n").slice(-TAIL_LINES)));
  if (testsChanged?.patch) lines.push("  The changes to the tests:", ...quoted(patchLines(testsChanged.patch, style)));
  else if (protectedChanged.length > 0 && !check.protectedAccepted) {
    lines.push(`${yellow("!")} The agent changed protected files; the check used the originals:`);
    for (const path of protectedChanged) lines.push(`    ${revealPath(path)}`);
  }
  return lines.join("\n");
}
