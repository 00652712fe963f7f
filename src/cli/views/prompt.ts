import type { PromptResult, SelectedBackend, ToolState, TurnEvent } from "../../api/prompt.ts";
import { PromptFold } from "../../api/prompt-fold.ts";
import { toolSubject } from "../../api/tool-subject.ts";
import type { Usage } from "../../api/usage.ts";
import { shellQuote } from "../../base/shell.ts";
import { fields, formatCost, formatCount, formatDuration, paragraphs, truncate } from "../format.ts";
import { createSanitiser, oneLine, sanitise } from "../sanitise.ts";
import { STDOUT, type Style, terminalWidth } from "../terminal.ts";
import { diffstat, noteLines } from "./changes.ts";
import { checkLines } from "./check.ts";
import type { RunView } from "./run-view.ts";

const LISTED_FILES = 20;

export const backendLabel = ({ harness, provider, model }: SelectedBackend): string =>
  `${harness} (${model ? `${provider}/${model}` : provider})`;

const brief = (text: string, width: number): string => truncate(oneLine(text.slice(0, 2000)), Math.max(width, 20));

export function toolCallLine(tool: string, { input }: ToolState, { cyan, dim }: Style, width: number): string {
  const name = brief(tool, 40);
  const subject = toolSubject(input);
  return `  ${cyan("▸")} ${name} ${dim(brief(subject, width - name.length - 6))}`;
}

export function toolFailureLine(tool: string, state: ToolState, { dim, red }: Style, width: number): string {
  const [firstLine] = (state.error || state.output || "failed").trim().split("\n", 1);
  return `    ${red("✗")} ${dim(brief(`${tool}: ${firstLine}`, width - 7))}`;
}

export function tokenCounts(usage: Usage | undefined): string {
  if (!usage) return "unknown";
  const counts = [`${formatCount(usage.inputTokens)} in`, `${formatCount(usage.outputTokens)} out`];
  if (usage.cacheReadInputTokens) counts.push(`${formatCount(usage.cacheReadInputTokens)} from cache`);
  if (usage.cacheCreationInputTokens) counts.push(`${formatCount(usage.cacheCreationInputTokens)} to cache`);
  return counts.join(", ");
}

export function checkAndChanges(
  { verification, changes }: Pick<PromptResult, "verification" | "changes">,
  style: Style,
): string {
  const files = changes?.files.length
    ? diffstat(changes, style, LISTED_FILES)
    : changes && style.dim("  No files changed");
  return paragraphs([verification && checkLines(verification, style), files, noteLines(changes?.notes, style)]);
}

/** What to do with a turn's changes. `isLatestHere`: its run needs no naming. With no run, there is only a sandbox. */
export function nextCommands({ changes, sandboxId }: PromptResult, runId: string | undefined, isLatestHere: boolean) {
  if (!changes?.files.length) return {};
  const box = shellQuote(oneLine(sandboxId));
  if (!runId) return { Review: `tangle sandbox diff ${box}`, Apply: `tangle sandbox apply ${box}` };
  const run = isLatestHere ? "" : ` ${oneLine(runId)}`;
  return {
    Review: `tangle diff${run}`,
    ...(isLatestHere && { "Go on": 'tangle agent prompt --continue "…"' }),
    Apply: `tangle apply${run}`,
    ...(changes.origin && { "Pull request": `tangle pr${run}` }),
  };
}

/** What follows the answer: the check, the changes, the figures and the `next` commands. */
export function promptSummary(result: PromptResult & { runId?: string }, next: object, style: Style): string {
  const figures = {
    Tokens: tokenCounts(result.usage),
    Cost: formatCost(result.costUsd) + (result.costEstimated && result.costUsd ? " (an estimate)" : ""),
    Duration: formatDuration(result.durationMs),
    Run: result.runId && oneLine(result.runId),
    Sandbox: shellQuote(oneLine(result.sandboxId)),
    Session: oneLine(result.sessionId ?? ""),
  };
  const facts = {
    ...figures,
    ...Object.fromEntries(Object.entries(next).map(([label, line]) => [label, style.cyan(line)])),
  };
  return paragraphs([checkAndChanges(result, style), fields(facts, style.dim, "  ")]);
}

export default {
  logReader(style) {
    const clean = createSanitiser();
    const width = terminalWidth(STDOUT);
    let [text, isMidLine] = ["", false];
    const write = (more: string): void => {
      text += more;
      if (more) isMidLine = !more.endsWith("\n");
    };
    const line = (whole: string): void => write(`${isMidLine ? "\n" : ""}${whole}\n`);
    const fold = new PromptFold(({ event, data }) => {
      if (event === "execution.started" && data.backend)
        line(`${style.cyan("•")} ${oneLine(backendLabel(data.backend))}`);
      else if (event === "text") write((data.startsPart && isMidLine ? "\n" : "") + clean(data.text));
      else if (event === "tool.called") line(toolCallLine(data.tool, data.state, style, width));
      else if (event === "tool.failed") line(toolFailureLine(data.tool, data.state, style, width));
      else if (event === "verify.completed") line(checkLines(data, style));
    });
    return (event) => {
      text = "";
      fold.add(event);
      return text;
    };
  },

  report: (result, style) => paragraphs([sanitise(result.response ?? "").trim(), checkAndChanges(result, style)]),
} satisfies RunView<TurnEvent, PromptResult>;
