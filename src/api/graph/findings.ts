// What `graph repair`, `graph analyze` and `graph dataset` print with --json.

import type { Cost } from "../usage.ts";
import type { Ending, RunStatus } from "./report.ts";

export interface Diagnosis {
  /** Whose fault it is. `nobody` is for a run that has not failed. */
  owner: "graph" | "environment" | "task" | "nobody";
  /** A run's status, an ending's reason, an error's code, `wrong-pointer` or `gate-rejected`. */
  reason: string;
  visit?: string;
  cause: string;
  nextStep?: string;
  fix?: string;
}

export interface NodeCost extends Cost {
  node: string;
  visits: number;
  durationMs: number;
}

/** Laps that came back to a node with nothing to show. The cost is that of every visit on those laps. */
export interface StalledLoop extends Cost {
  node: string;
  /** Each left the same files as the visit to that node before, and gave the same result or failed in the same way. */
  visits: string[];
}

export interface RunFacts extends Cost {
  status: RunStatus;
  ending?: Ending;
  durationMs: number;
  /** The chain of visits, each waiting for the one before, that took longest. */
  criticalPath: { durationMs: number; visits: { id: string; durationMs: number }[] };
  /** Dearest first. */
  costByNode: NodeCost[];
  stalledLoops: StalledLoop[];
}

export interface Analysis extends Partial<Cost> {
  by: "braid" | "builtin";
  /** What kind of thing `text` is. */
  label: string;
  text: string;
  seat?: string;
}

/** What would do an analysis, as `--dry-run` shows it. */
export type AnalystSetup = Record<string, string | undefined>;

export interface Flaw {
  reason: string;
  /** The end of the output that shows it. */
  output?: string;
}

/** A commit or a case that was looked at. With no flaw it is fit to measure on. */
export interface Finding {
  id: string;
  subject?: string;
  split?: string;
  flaw?: Flaw;
}
