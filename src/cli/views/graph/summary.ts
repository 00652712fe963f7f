import {
  describeEnding,
  type GraphReport,
  runState,
  runTotals,
  VISIT_MARKS,
  type VisitReport,
  visitFigures,
  visitNotes,
  visitState,
} from "../../../api/graph/report.ts";
import { shellQuote } from "../../../base/shell.ts";
import { brief, columns, fields, paragraphs, plural } from "../../format.ts";
import { oneLine } from "../../sanitise.ts";
import type { Style } from "../../terminal.ts";
import { diffstat, noteLines } from "../changes.ts";
import { checkLines } from "../check.ts";

const FIRST_VISITS = 10;
const LAST_VISITS = 20;
/** Of those in between, the ones that did not finish. */
const NOTABLE_VISITS = 10;
const LISTED_OUTPUTS = 5;
const LISTED_FILES = 20;

function mark({ status }: VisitReport, { green, red, yellow }: Style): string {
  return (status === "finished" ? green : status === "failed" ? red : yellow)(VISIT_MARKS[status]);
}

function visitRow(visit: VisitReport, style: Style): string[] {
  const { id, status, route } = visit;
  const notes = brief(visitNotes(visit).join("; "), 60);
  const outcome = [
    status !== "finished" && brief(visitState(visit), 40),
    route && `→ ${brief(route.to, 40)}`,
    notes && style.dim(`(${notes})`),
  ];
  return [`${mark(visit, style)} ${brief(id, 48)}`, ...visitFigures(visit), outcome.filter(Boolean).join(" ")];
}

function visitTable({ visits, error: runError, ending }: GraphReport, style: Style): string {
  const middle = visits.length > FIRST_VISITS + LAST_VISITS + 1 ? visits.slice(FIRST_VISITS, -LAST_VISITS) : [];
  const notable = middle.filter(({ status }) => status !== "finished" && status !== "pending");
  const hidden = new Set(middle).difference(new Set(notable.slice(0, NOTABLE_VISITS)));
  const shown = [...visits.entries()].filter(([, visit]) => !hidden.has(visit));
  const rows = shown.map(([, visit]) => visitRow(visit, style));
  const filled = rows.map((row) => row.filter((_, column) => rows.some((other) => other[column])));
  const lines = columns(filled, "  ").split("\n");
  return shown
    .flatMap(([index, { id, error }], row) => {
      const skipped = index - (shown[row - 1]?.[0] ?? -1) - 1;
      return [
        skipped > 0 && style.dim(`  … ${plural(skipped, "more visit")}`),
        lines[row],
        error &&
          !(runError && id === ending?.visit) &&
          `    ${style.dim(brief([error.message, error.cause].filter(Boolean).join(": "), 150))}`,
      ];
    })
    .filter(Boolean)
    .join("\n");
}

function outputTable({ output }: GraphReport, { dim }: Style): string {
  const results = Object.entries(output);
  const textOf = (result: unknown): string => (typeof result === "string" ? result : (JSON.stringify(result) ?? ""));
  const listed = results.slice(0, LISTED_OUTPUTS);
  const rows = listed.map(([node, result]) => [dim(brief(node, 24)), brief(textOf(result), 400)]);
  const more = results.length - rows.length;
  return [columns(rows, "  "), more > 0 && dim(`  … ${plural(more, "more result")}`)].filter(Boolean).join("\n");
}

/** What a run did and what to do with it. Why it failed is left to the caller, who prints `report.error`. */
export function runSummary(report: GraphReport, style: Style): string {
  const { name, outcome, ending, changes, verification, waitingAt } = report;
  const run = shellQuote(oneLine(report.runId));
  const changed = !!changes?.files.length;
  const paint = outcome === "winner" ? style.green : outcome ? style.red : style.yellow;
  const gates = waitingAt.map(({ gate, question, choices }) => `${gate}: ${question} (${choices.join(", ")})`);
  const facts = {
    Graph: brief(name, 70),
    Run: `${run} ${paint(oneLine(runState(report)))}`,
    "Rewound from": oneLine(report.rewoundFrom ?? ""),
    Ending: ending && !report.error ? brief(describeEnding(ending), 400) : undefined,
    "Waiting at": brief(gates.join("; "), 400),
    Total: runTotals(report).join(", "),
    Review: changed ? style.cyan(`tangle graph diff ${run}`) : undefined,
    Apply: changed ? style.cyan(`tangle graph apply ${run}`) : undefined,
  };
  return paragraphs([
    visitTable(report, style),
    outputTable(report, style),
    verification && checkLines(verification, style),
    changes && (changed ? diffstat(changes, style, LISTED_FILES) : style.dim("  No files changed")),
    noteLines(changes?.notes, style),
    fields(facts, style.dim, "  "),
  ]);
}
