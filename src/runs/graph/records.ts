// A graph's run as it is stored, and what it has to show.

import { existsSync, linkSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { GraphReport } from "../../api/graph/report.ts";
import { receiptOf } from "../../api/proof.ts";
import type { LogEntry } from "../../api/run.ts";
import { TangleError } from "../../base/errors.ts";
import type { Engine } from "../../engine/engine.ts";
import { currentChanges } from "../../engine/sandboxes/applied.ts";
import { describeChanges } from "../../engine/store/changes.ts";
import type { RunRecord } from "../../engine/store/runs.ts";
import type { Store } from "../../engine/store/store.ts";
import type { SandboxTemplate } from "../../engine/store/templates.ts";
import type { GraphEvent } from "../../graph/run/entries.ts";
import { entriesIn, foldRun, type RunState } from "../../graph/run/state.ts";
import { applyWarnings, gateName, headOf, reportRun, runStatusOf } from "../../graph/run/status.ts";
import type { Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import { namesIn } from "../../workspace/tree/walk.ts";
import { keptSandboxNotes } from "../kept-sandbox.ts";
import type { Ending } from "../kind.ts";
import { type NewResult, runFolder } from "../records.ts";

/** What the sandbox's latest changes left out. */
export const leftOutOf = ({ changes }: Store, sandboxId: string): string[] =>
  changes.latest("sandboxId", sandboxId)?.changes.notes ?? [];

/** Work in the sandboxes of this run, and of those it shares checkpoints with, that no checkpoint holds. */
const leftOutNotes = (store: Store, { baseId }: RunState): string[] =>
  runsSharing(store, baseId)
    .flatMap(({ id }) => store.sandboxes.where("runId", id))
    .flatMap(({ id }) => keptSandboxNotes(id, leftOutOf(store, id)));

export const RESULT = "result";

/** The runs that were rewound from one another, which share their checkpoints. */
export const runsSharing = ({ runs }: Store, baseId: string): RunRecord[] =>
  runs.find("WHERE kind = 'graph' AND doc ->> '$.state.baseId' = ? ORDER BY rowid", baseId);

/** Nodes ask git what the agents have changed, so here the source's uncommitted work is a commit of its own. */
export const firstHeadOf = ({ base, start = base, uncommitted }: Snapshot): string => (uncommitted ? base : start);

export const withBaseCommit = (template: SandboxTemplate): SandboxTemplate => ({
  ...template,
  env: { ...template.env, TANGLE_BASE_COMMIT: firstHeadOf(template.snapshot) },
});

export function endingOf(state: RunState): Ending {
  const { status, error, waiting } = runStatusOf(state, false);
  const waitingFor = status === "waiting" ? `an answer at ${waiting.map(gateName).slice(0, 3).join(", ")}` : undefined;
  return { error: error && TangleError.fromWire(error), waitingFor };
}

/** Compares the files where the run stands, so that its result and report can list them. */
export async function describeHead(engine: Pick<Engine, "store">, state: RunState): Promise<void> {
  if (engine.store.changes.has(headOf(state))) await describeChanges(engine, headOf(state));
}

/** The files where a run that has stopped stands, with what to know before applying them. */
export function resultOf(store: Store, state: RunState): NewResult | undefined {
  const { changes, isOutline } = store.changes.get(headOf(state)) ?? {};
  const { status, ending } = runStatusOf(state, false);
  const { verification } = state.workByVisit.get(ending?.visit ?? "") ?? {};
  const warnings = [...applyWarnings(status, verification), ...leftOutNotes(store, state)];
  const verdict = status === "completed" ? "passed" : ending?.reason === "check-failed" ? "failed" : undefined;
  const receipt = receiptOf(verification, store.usage.authorOf(state.id));
  return (
    changes && {
      name: RESULT,
      changes,
      isOutline,
      verdict,
      receipt,
      warnings: warnings.length > 0 ? warnings : undefined,
    }
  );
}

export function reportGraph(
  { store, ledger }: Pick<Engine, "store" | "ledger">,
  { id, createdAt, status, error }: RunRecord,
  history: Iterable<LogEntry<GraphEvent>>,
): GraphReport {
  const state = foldRun(id, entriesIn(history));
  const report = reportRun(state, status === "running");
  const head = store.changes.get(headOf(state));
  const notes = leftOutNotes(store, state);
  return {
    ...report,
    createdAt,
    // Something broke outside any node, so only the record tells of it.
    error: report.status === "interrupted" && status === "failed" ? error : report.error,
    changes: head && { ...currentChanges(store, head), notes },
    budget: ledger.has(id) ? ledger.describe(id) : undefined,
  };
}

export const conversationFolder = (home: string, runId: string): string =>
  join(runFolder(home, runId), "conversations");

/** Gives a run its own links to saved conversations, so that they outlive the run that had them. */
export function shareConversations(from: string, to: string): void {
  for (const name of namesIn(from, "")) {
    mkdirSync(to, { recursive: true, mode: 0o700 });
    if (!existsSync(join(to, name))) linkSync(join(from, name), join(to, name));
  }
}
