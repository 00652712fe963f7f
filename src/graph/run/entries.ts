// A run's journal. Users keep it across releases: add only optional fields and new types.

import type { RunStatus, TranscriptLine } from "../../api/graph/report.ts";
import type { Verification, VerifyRequest } from "../../api/prompt.ts";
import type { CreateSandboxInput } from "../../api/sandbox.ts";
import type { Cost } from "../../api/supervisor-api.ts";
import type { WireError } from "../../base/errors.ts";
import type { HarnessId, RuntimeId } from "../../base/names.ts";
import type { Graph, GraphBudget, GraphSource } from "../../formats/graph/graph.ts";
import type { SeatOptions } from "../seats.ts";

export interface Plan {
  graph: Graph;
  source: GraphSource;
  /** As typed after --param. */
  params: Record<string, string>;
  runtime?: RuntimeId;
  /** An agent that later reads the run, to analyze or repair it, is held to this too. */
  network?: CreateSandboxInput["network"];
  /** What is put back before the graph's check. */
  protection?: Pick<VerifyRequest, "protect" | "protectDefaults">;
  rewoundFrom?: string;
  /** A server runs it. */
  cloud?: boolean;
}

export interface GateAnswer {
  /** A gate's id, or that of one visit to it. */
  gate: string;
  choice: string;
  note?: string;
}

/** What a process brings to a run when it takes it up. */
export interface Terms {
  seats?: SeatOptions;
  budget?: Partial<GraphBudget>;
  /** They replace what is still queued for the same gates. */
  answers?: GateAnswer[];
}

export interface Conversation {
  id: string;
  sessionId: string;
  harness: HarnessId;
  seat: string;
}

/** How an attempt ended. */
export interface Outcome {
  visit: string;
  /** The files as it left them. */
  changesId?: string;
  cost?: Cost;
  transcript?: TranscriptLine[];
  verification?: Verification;
}

export interface Finished extends Outcome {
  type: "finished";
  changesId: string;
  result: unknown;
  conversation?: Conversation;
  /** Conflicts that it was handed and left as they were. */
  conflicts?: string[];
  /** The name under which a gate's answer was queued. */
  queued?: string;
  reused?: boolean;
}

/** An agent has done its work, and only its answer is to be corrected. */
export interface Drafted extends Outcome {
  type: "drafted";
  changesId: string;
  conversation: Conversation;
  problems: string[];
  /** How many turns it has had. */
  turns: number;
}

export interface Failed extends Outcome {
  type: "failed";
  error: WireError;
  /** Its map lists it among the failures, so it is never tried again. */
  collected?: boolean;
  reused?: boolean;
}

/** Routes are not journalled: they follow from the results. */
export type Event =
  | { type: "started"; plan: Plan }
  | ({ type: "resumed" } & Terms)
  /** Answers that came while it was running. */
  | { type: "answered"; answers: GateAnswer[] }
  | ({ type: "revised" } & Pick<Plan, "graph" | "source">)
  /** The files that a visit begins from, where they are not simply those of the visit before. */
  | { type: "merged"; visit: string; changesId: string; conflicts: string[]; candidates?: Candidate[] }
  | { type: "began"; visit: string; seat?: string }
  | { type: "limited"; visit: string; until: string }
  /** Under a deadline, so that the time before a kill counts. */
  | { type: "ticked" }
  | Drafted
  | Finished
  | Failed
  | ({ type: "interrupted"; error?: WireError } & Outcome)
  | { type: "rested"; status: RunStatus };

/** One branch that a join may pick. */
export interface Candidate {
  id: string;
  changesId: string;
  diff: string;
}

export type Entry = Event & { at: number };
