import type { HarnessId } from "../base/names.ts";
import type { Spend } from "./fleet.ts";
import type { Usage } from "./usage.ts";

/** Fields after `costUsd` are ours. */
export interface AgentResult {
  agentId: string;
  status: "completed" | "failed" | "cancelled" | "budget_exhausted";
  result?: string;
  durationMs: number;
  error?: string;
  costUsd: number | null;
  errorCode?: string;
  usage?: Usage;
  harness: HarnessId;
  sandboxId: string;
  changes?: { id: string; files: number; additions: number; deletions: number };
  /** Work that the diff leaves out, and how to get it. The fleet is then kept. */
  notes?: string[];
}

/** What `fleet run --json` prints. */
export interface FleetRun {
  fleetId: string;
  createMs: number;
  sandboxes: { machineId: string; sandboxId: string; agentIds: string[] }[];
  results: AgentResult[];
  spend: Spend | null;
  deleted: boolean;
}
