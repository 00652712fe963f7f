import type { Step } from "../../api/step.ts";
import { columns, formatCost, formatCount, truncate } from "../format.ts";
import { oneLine } from "../sanitise.ts";
import type { Style } from "../terminal.ts";

const CHANGED_WIDTH = 32;
/** What the number, the tokens, the cost and the gaps take. */
const OTHER_COLUMNS_WIDTH = 30;

function changedText({ changed: [first], changedCount, kept, approximate }: Step, { dim }: Style): string {
  if (first === undefined) return dim(kept ? "-" : "not kept");
  const more = `${changedCount > 1 ? ` +${formatCount(changedCount - 1)}` : ""}${approximate ? " ~" : ""}`;
  return truncate(oneLine(first), CHANGED_WIDTH - more.length) + more;
}

export function stepTable(steps: Step[], style: Style, width: number): string {
  const changed = steps.map((step) => changedText(step, style));
  const widest = changed.reduce((most, text) => Math.max(most, Bun.stringWidth(text)), "CHANGED".length);
  const room = Math.max(20, width - widest - OTHER_COLUMNS_WIDTH);
  const rows = steps.map(({ number, ran, totalTokens, costUsd }, at) => [
    String(number),
    ran.length > 0
      ? truncate(oneLine(ran.map(({ tool, input }) => `${tool} ${input}`).join("; ")), room)
      : style.dim("answered"),
    changed[at] ?? "",
    formatCount(totalTokens),
    formatCost(costUsd),
  ]);
  return columns([["STEP", "RAN", "CHANGED", "TOKENS", "COST"].map((heading) => style.dim(heading)), ...rows]);
}
