import type { PromptResult, SelectedBackend, ToolState, Verification } from "../../api/prompt.ts";
import type { Usage } from "../../api/usage.ts";
import { shellQuote } from "../../base/shell.ts";
import { fields, formatCost, formatCount, formatDuration, truncate } from "../format.ts";
import { oneLine, revealPath, sanitise } from "../sanitise.ts";
import type { Style } from "../terminal.ts";
import { diffstat, noteLines } from "./changes.ts";

const CHECK_TAIL_LINES = 20;
const LISTED_FILES = 20;
/** The fields of a tool's input that say most about the call, best first. */
const TELLING_FIELDS = ["command", "cmd", "pattern", "file_path", "filePath", "path", "url", "query", "description"];

export const backendLabel = ({ harness, provider, model }: SelectedBackend): string =>
  `${harness} (${model ? `${provider}/${model}` : provider})`;

function toolSubject(input: unknown): string {
  if (typeof input !== "object" || input === null) return String(input ?? "");
  const subject = TELLING_FIELDS.map((name) => (input as Record<string, unknown>)[name]).find(Boolean);
  if (subject) return [subject].flat().join(" ");
  return Object.keys(input).length > 0 ? JSON.stringify(input) : "";
}

const brief = (text: string, width: number): string => truncate(oneLine(text.slice(0, 2000)), Math.max(width, 20));

export function toolCallLine(tool: string, { input }: ToolState, { cyan, dim }: Style, width: number): string {
  const name = brief(tool, 40);
  const subject = toolSubject(input).replace(/^\/workspace\//, "");
  return `  ${cyan("▸")} ${name} ${dim(brief(subject, width - name.length - 6))}`;
}

export function toolFailureLine(tool: string, state: ToolState, { dim, red }: Style, width: number): string {
  const [firstLine] = (state.error || state.output || "failed").trim().split("\n", 1);
  return `    ${red("✗")} ${dim(brief(`${tool}: ${firstLine}`, width - 7))}`;
}

export function checkLines(check: Verification, { dim, green, red, yellow }: Style): string {
  const ending = check.exitCode === null ? "timed out" : `failed with exit code ${check.exitCode}`;
  const verdict = check.passed ? `${green("✓")} Check passed` : `${red("✗")} Check ${ending}`;
  const lines = [`${verdict}: ${oneLine(check.command)} ${dim(`(${formatDuration(check.durationMs)})`)}`];
  if (check.setupFailure) lines.push(`  ${oneLine(check.setupFailure)}`);
  const output = check.passed ? "" : sanitise(check.output).trimEnd();
  if (output) for (const line of output.split("\n").slice(-CHECK_TAIL_LINES)) lines.push(`  ${dim("│")} ${line}`);
  if (check.protectedChanged.length > 0) {
    lines.push(`${yellow("!")} The agent changed protected files; the check used the originals:`);
    for (const path of check.protectedChanged) lines.push(`    ${revealPath(path)}`);
  }
  return lines.join("\n");
}

export function tokenCounts(usage: Usage | undefined): string {
  if (!usage) return "unknown";
  const counts = [`${formatCount(usage.inputTokens)} in`, `${formatCount(usage.outputTokens)} out`];
  if (usage.cacheReadInputTokens) counts.push(`${formatCount(usage.cacheReadInputTokens)} from cache`);
  if (usage.cacheCreationInputTokens) counts.push(`${formatCount(usage.cacheCreationInputTokens)} to cache`);
  return counts.join(", ");
}

/** What follows the answer: the check, the changes, the figures and, unless they are applied, how to get them. */
export function promptSummary(result: PromptResult & { runId?: string }, offerApply: boolean, style: Style): string {
  const { changes, verification } = result;
  const changed = changes && changes.files.length > 0;
  const box = shellQuote(oneLine(result.sandboxId));
  const figures = {
    Tokens: tokenCounts(result.usage),
    Cost: formatCost(result.costUsd),
    Duration: formatDuration(result.durationMs),
    Run: result.runId && oneLine(result.runId),
    Sandbox: box,
    Session: oneLine(result.sessionId ?? ""),
  };
  const next = { Review: style.cyan(`tangle sandbox diff ${box}`), Apply: style.cyan(`tangle sandbox apply ${box}`) };
  return [
    verification && checkLines(verification, style),
    changes && (changed ? diffstat(changes, style, LISTED_FILES) : style.dim("  No files changed")),
    noteLines(changes?.notes, style),
    fields({ ...figures, ...(changed && offerApply && next) }, style.dim, "  "),
  ]
    .filter(Boolean)
    .join("\n\n");
}
