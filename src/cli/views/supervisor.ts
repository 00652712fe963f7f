// A supervised run: the tree that redraws while it works, and its summary.

import type { SupervisorReport, WorkerReport } from "../../api/supervisor.ts";
import { type SuperviseEvent, type TeamEntry, type TeamState, withEntry } from "../../api/supervisor-log.ts";
import type { Cost } from "../../api/usage.ts";
import { columns, fields, formatCost, formatCount, paragraphs, truncate } from "../format.ts";
import { oneLine, sanitise } from "../sanitise.ts";
import type { Style } from "../terminal.ts";
import { checkAndChanges } from "./prompt.ts";
import type { RunView } from "./run-view.ts";

const LIVE_WORKERS = 12;

interface Tree {
  supervisor: Cost & { status: string };
  workers: (WorkerReport & { activity?: string })[];
}

const figures = ({ usage, costUsd }: Cost): string[] => [
  `${formatCount(usage.totalTokens)} tokens`,
  formatCost(costUsd),
];

const workerName = ({ workerId, label }: Pick<WorkerReport, "workerId" | "label">): string =>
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

/** The line that an entry is worth, if any. Whoever reads a log from its middle has no `team`. */
export function noticeOf(
  entry: TeamEntry,
  team: TeamState | undefined,
): { level: "info" | "success" | "warn"; text: string } | undefined {
  if (entry.type === "verified" && !entry.verification.passed)
    return { level: "warn", text: "The check failed; the supervisor is told" };
  if (entry.type === "turn")
    return { level: "info", text: `${workerName(entry)}: ${entry.turn.conflicts ? "resolving conflicts" : "working"}` };
  if (entry.type !== "worker") return undefined;
  const name = workerName(team?.workers.get(entry.workerId) ?? { ...entry, label: entry.workerId });
  return { level: entry.status === "merged" ? "success" : "warn", text: `${name}: ${entry.status}` };
}

function supervisorActivity({ nextCall, plan }: TeamState): string {
  if (nextCall?.name === "submit_result" && plan.verify) return `checking: ${plan.verify.command}`;
  return nextCall?.name ?? "thinking";
}

/** The tree as it stands, with the latest workers. */
export function liveTree(team: TeamState): string[] {
  const supervisor = { ...team.cost, status: supervisorActivity(team) };
  return treeLines({ supervisor, workers: [...team.workers.values()].slice(-LIVE_WORKERS) }).split("\n");
}

function workText(report: SupervisorReport, style: Style): string {
  const { workers, status } = report;
  const summary = status === "completed" && sanitise(report.summary ?? "");
  const tree = treeLines({ supervisor: { ...report.supervisor, status }, workers });
  return paragraphs([summary, tree, checkAndChanges(report, style)]);
}

export function supervisorSummary(report: SupervisorReport, style: Style): string {
  const { changes, workers, sandboxId } = report;
  const next = {
    Review: style.cyan(`tangle sandbox diff ${sandboxId}`),
    Apply: style.cyan(`tangle sandbox apply ${sandboxId}`),
  };
  const facts = {
    Total: figures(report).join(", "),
    Run: report.runId,
    "Worker sandboxes": workers.flatMap((worker) => worker.sandboxId ?? []).join(", "),
    ...(changes.files.length > 0 && next),
  };
  return `${workText(report, style)}\n\n${fields(facts, style.dim, "  ")}`;
}

export default {
  logReader({ cyan, dim, green, yellow }) {
    const marks = { info: cyan("•"), success: green("✓"), warn: yellow("!") };
    let team: TeamState | undefined;
    return ({ data: entry }) => {
      team = withEntry(team, entry);
      if (entry.type === "activity") return `${dim(oneLine(`${entry.workerId} ${entry.activity}`))}\n`;
      const notice = noticeOf(entry, team);
      return notice && `${marks[notice.level]} ${oneLine(notice.text)}\n`;
    };
  },

  report: (report, style) => (report ? workText(report, style) : ""),
} satisfies RunView<SuperviseEvent, SupervisorReport | undefined>;
