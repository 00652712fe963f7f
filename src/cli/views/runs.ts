import type { DiffSize, Run, RunDetails, RunResult, RunStatus, Verdict } from "../../api/run.ts";
import {
  columns,
  fields,
  formatAge,
  formatCost,
  formatCount,
  formatDuration,
  paragraphs,
  plural,
  truncate,
} from "../format.ts";
import { oneLine } from "../sanitise.ts";
import type { Style } from "../terminal.ts";

const MIN_TASK_WIDTH = 16;
const PROJECT_COLUMN = 8;
const MAX_LISTED_RESULTS = 50;

function statusText(status: RunStatus, { cyan, dim, green, red, yellow }: Style): string {
  const paint = { running: cyan, waiting: yellow, interrupted: yellow, completed: green, failed: red, cancelled: dim };
  return (paint[status] ?? String)(oneLine(status));
}

const verdictText = (verdict: Verdict | null | undefined, { dim, green, red }: Style): string =>
  verdict === "passed" ? green("passed") : verdict === "failed" ? red("failed") : dim("-");

function diffText(diff: DiffSize | null | undefined, { dim, green, red }: Style): string {
  if (!diff) return dim("-");
  if (diff.files === 0) return dim("none");
  return `${plural(diff.files, "file")} ${green(`+${formatCount(diff.additions)}`)} ${red(`-${formatCount(diff.deletions)}`)}`;
}

const projectName = (project = ""): string => oneLine(project.replace(/^.*\/|#.*$/g, ""));

/** Applying an empty diff changes nothing, so it is neither applied nor waiting to be. */
const appliedText = (
  { applied, diff }: Pick<RunResult, "applied"> & { diff?: DiffSize | null },
  { dim }: Style,
): string => (diff?.files === 0 ? dim("-") : applied ? "yes" : dim("no"));

/** For a narrow terminal: the kind, project and task go on a line below the rest. */
function twoLinesEach(cells: string[][], tasks: string[], width: number): string {
  const above = columns(cells.map((row) => row.slice(0, PROJECT_COLUMN).toSpliced(1, 1))).split("\n");
  const below = columns(
    cells.map((row, index) => [row[1] ?? "", ...row.slice(PROJECT_COLUMN), tasks[index] ?? ""]),
    "  ",
  ).split("\n");
  return above.map((line, index) => `${line}\n${truncate(below[index] ?? "", width)}`).join("\n");
}

export function runTable(runs: Run[], withProject: boolean, style: Style, width: number): string {
  const headings = ["RUN", "KIND", "STATE", "CHECK", "DIFF", "COST", "AGE", "APPLIED"];
  if (withProject) headings.push("PROJECT");
  const rows = runs.map((run) => [
    oneLine(run.id),
    oneLine(run.kind),
    statusText(run.status, style),
    verdictText(run.verdict, style),
    run.resultCount > 1 ? plural(run.resultCount, "result") : diffText(run.diff, style),
    formatCost(run.costUsd),
    formatAge(run.createdAt).replace(/ ago$/, ""),
    appliedText(run, style),
    ...(withProject ? [projectName(run.project)] : []),
  ]);
  const cells = [headings.map((heading) => style.dim(heading)), ...rows];
  const tasks = [style.dim("TASK"), ...runs.map(({ name, task }) => oneLine(name ? `${name}: ${task}` : task))];
  // The task gets the width that the other columns leave, which a stand-in for it measures.
  const [measured = ""] = columns(cells.map((row) => [...row, "."])).split("\n");
  const room = width - Bun.stringWidth(measured);
  const table =
    room < MIN_TASK_WIDTH
      ? twoLinesEach(cells, tasks, width)
      : columns(cells.map((row, index) => [...row, truncate(tasks[index] ?? "", room)]));
  const waits = runs.flatMap(({ id, waitingFor }) => (waitingFor ? oneLine(`${id} is waiting for ${waitingFor}`) : []));
  return paragraphs([table, waits.join("\n")]);
}

export function resultTable(results: RunResult[], style: Style): string {
  const rows = results
    .slice(0, MAX_LISTED_RESULTS)
    .map(({ name, verdict, diff, applied, partId, best }) => [
      oneLine(best ? `${name} (best)` : name),
      verdictText(verdict, style),
      diffText(diff, style),
      partId ? "in part" : appliedText({ applied, diff }, style),
    ]);
  const hidden = results.length - rows.length;
  const table = columns([["RESULT", "CHECK", "DIFF", "APPLIED"].map((heading) => style.dim(heading)), ...rows]);
  return hidden > 0 ? `${table}\n${style.dim(`… and ${formatCount(hidden)} more`)}` : table;
}

export function attemptsSummary({ results, totalTokens, costUsd }: RunDetails, style: Style): string {
  const best = results.find((result) => result.best);
  const facts = {
    Best: best && oneLine(`${best.name}. ${best.best}`),
    "In all": `${formatCount(totalTokens)} tokens, ${formatCost(costUsd)}`,
    Others: style.cyan("tangle diff --result <name>"),
  };
  const sorted = results.toSorted((a, b) => Number.parseInt(a.name, 10) - Number.parseInt(b.name, 10));
  return paragraphs([resultTable(sorted, style), fields(facts, style.dim, "  ")]);
}

export function runSummary(run: RunDetails, style: Style): string {
  const { id, results, error } = run;
  const durationMs = (run.endedAt ? Date.parse(run.endedAt) : Date.now()) - Date.parse(run.createdAt);
  const hasWork = results.some(({ diff }) => diff?.files !== 0);
  const facts = {
    Run: oneLine(id),
    Name: run.name && oneLine(run.name),
    Kind: oneLine(run.kind),
    Task: oneLine(run.task),
    Project: run.project && oneLine(run.project),
    State: statusText(run.status, style),
    "Waiting for": run.waitingFor && oneLine(run.waitingFor),
    Error: run.waitingFor ? undefined : error && oneLine([error.message, error.cause].filter(Boolean).join(": ")),
    Check: run.verdict ? verdictText(run.verdict, style) : undefined,
    // Several results are alternatives, so their sum means nothing.
    Diff: run.diff && results.length === 1 ? diffText(run.diff, style) : undefined,
    Best: results.flatMap(({ name, best }) => (best ? oneLine(`${name}. ${best}`) : []))[0],
    Applied: results.some(({ partId }) => partId)
      ? "a part, which the check is not about"
      : run.applied && hasWork
        ? "yes"
        : undefined,
    Tokens: formatCount(run.totalTokens),
    Cost: formatCost(run.costUsd),
    Started: formatAge(run.createdAt),
    Duration: formatDuration(durationMs),
    Review: hasWork ? style.cyan(`tangle diff ${oneLine(id)}`) : undefined,
  };
  return paragraphs([fields(facts, style.dim), results.length > 1 && resultTable(results, style)]);
}
