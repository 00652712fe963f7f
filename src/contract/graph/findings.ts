// What `graph repair` and `graph analyze` print with --json.
import type { Cost } from "../supervisor-api.ts";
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

/** Visits to one node that each began from the same files as the visit before, and left the same files. */
export interface StalledLoop extends Cost {
  node: string;
  visits: string[];
  /** The answers were the same too. */
  sameResult: boolean;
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
