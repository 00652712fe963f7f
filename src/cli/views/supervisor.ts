// A supervised run: the tree that redraws while it works, and its summary.
import type { SupervisorReport, WorkerReport } from "../../api/supervisor.ts";
import type { Cost } from "../../api/supervisor-api.ts";
import { columns, fields, formatCost, formatCount, truncate } from "../format.ts";
import { clearTransient, showTransient } from "../output.ts";
import { oneLine, sanitise } from "../sanitise.ts";
import { canAnimate, STDERR, type Style, terminalWidth } from "../terminal.ts";
import { diffstat, noteLines } from "./changes.ts";
import { checkLines } from "./prompt.ts";

const REDRAW_MS = 200;
const LIVE_WORKERS = 12;
const LISTED_FILES = 20;

export interface Tree {
  supervisor: Cost & { status: string };
  workers: (WorkerReport & { activity?: string })[];
}

const figures = ({ usage, costUsd }: Cost): string[] => [
  `${formatCount(usage.totalTokens)} tokens`,
  formatCost(costUsd),
];

export const workerName = ({ workerId, label }: Pick<WorkerReport, "workerId" | "label">): string =>
  label === workerId ? workerId : `${workerId} ${truncate(oneLine(label), 24)}`;

function treeLines({ supervisor, workers }: Tree): string {
  const rows = workers.map((worker, index) => [
    `${index === workers.length - 1 ? "└─" : "├─"} ${workerName(worker)}`,
    worker.status,
    // Figures come when a turn ends, and until then must not read as free.
    ...(worker.status === "running" && worker.usage.totalTokens === 0 ? ["", ""] : figures(worker)),
    oneLine(worker.activity ?? ""),
  ]);
  return columns([["supervisor", truncate(oneLine(supervisor.status), 24), ...figures(supervisor)], ...rows], "  ");
}

/** Draws nothing off a terminal, or while there is no tree. */
export function showLiveTree(current: () => Tree | undefined): Disposable {
  const draw = (): void => {
    const tree = current();
    if (!tree) return;
    const lines = treeLines({ ...tree, workers: tree.workers.slice(-LIVE_WORKERS) }).split("\n");
    showTransient(lines.map((line) => truncate(line, terminalWidth(STDERR) - 1)).join("\n"));
  };
  const timer = canAnimate(STDERR) ? setInterval(draw, REDRAW_MS).unref() : undefined;
  return {
    [Symbol.dispose]() {
      clearInterval(timer);
      clearTransient();
    },
  };
}

export function supervisorSummary(report: SupervisorReport, style: Style): string {
  const { changes, verification, workers, sandboxId, status } = report;
  const changed = changes.files.length > 0;
  const kept = workers.flatMap((worker) => worker.sandboxId ?? []);
  const next = {
    Review: style.cyan(`tangle sandbox diff ${sandboxId}`),
    Apply: style.cyan(`tangle sandbox apply ${sandboxId}`),
  };
  return [
    status === "completed" && sanitise(report.summary ?? ""),
    treeLines({ supervisor: { ...report.supervisor, status }, workers }),
    verification && checkLines(verification, style),
    changed ? diffstat(changes, style, LISTED_FILES) : style.dim("  No files changed"),
    noteLines(changes.notes, style),
    fields(
      {
        Total: figures(report).join(", "),
        Run: report.runId,
        "Worker sandboxes": kept.join(", "),
        ...(changed && next),
      },
      style.dim,
      "  ",
    ),
  ]
    .filter(Boolean)
    .join("\n\n");
}
