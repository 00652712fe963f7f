import type { GraphReport } from "../../../api/graph/report.ts";
import { brief } from "../../../cli/format.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { runSummary } from "../../../cli/views/graph/summary.ts";
import type { RunView } from "../../../cli/views/run-view.ts";
import type { Event, GraphEvent } from "../../../graph/run/entries.ts";

const MAX_WIDTH = 200;

export function entryText(entry: Event): string | undefined {
  if (entry.type === "began") return `${entry.visit} starts${entry.seat ? ` on ${entry.seat}` : ""}`;
  if (entry.type === "limited")
    return `${entry.visit} waits for a seat until ${new Date(entry.until).toLocaleString()}`;
  if (entry.type === "finished") return `${entry.visit} gave ${JSON.stringify(entry.result)}`;
  if (entry.type === "failed") return `${entry.visit} failed: ${entry.error.message}`;
  if (entry.type === "interrupted") return `${entry.visit} was interrupted`;
  if (entry.type === "revised") return "The graph was revised";
  const hasConflicts = entry.type === "merged" && entry.conflicts.length > 0;
  return hasConflicts ? `${entry.visit} has conflicts in ${entry.conflicts.join(", ")}` : undefined;
}

function textOf({ event, data }: GraphEvent): string | undefined {
  if (event === "graph") return entryText(data);
  if (event === "gate.waiting") return `${data.visit} waits for an answer`;
  if (event === "login.needed") return `${data.harness} needs you to sign in`;
  return event === "team" ? undefined : `${data.visit}: ${data.text}`;
}

export default {
  logReader: () => (event) => {
    const text = textOf(event);
    return text && `${brief(oneLine(text), MAX_WIDTH)}\n`;
  },
  report: runSummary,
} satisfies RunView<GraphEvent, GraphReport>;
