// What a graph's run logs. Users keep it across releases: add only optional fields and new types.

import type { RunStatus, TranscriptLine } from "../../api/graph/report.ts";
import type { TeamEntry } from "../../api/supervisor-log.ts";
import type { Cost } from "../../api/usage.ts";
import type { Verification } from "../../api/verification.ts";
import type { WireError } from "../../base/errors.ts";
import type { HarnessId } from "../../base/names.ts";
import type { GateAnswer, Plan, Terms } from "./request.ts";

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

/** Routes are not logged: they follow from the results. */
export type Event =
  /** `baseId` is the checkpoint of the source as it was copied. */
  | ({ type: "started"; plan: Plan; baseId: string } & Terms)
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

/** Only `graph` events make the run's state. */
export type GraphEvent =
  | { event: "graph"; data: Event }
  /** An entry of the team that a delegating node supervises. */
  | { event: "team"; data: { teamId: string; entry: TeamEntry } }
  | { event: "visit.note" | "visit.activity"; data: { visit: string; text: string } }
  | { event: "gate.waiting"; data: { visit: string } }
  /** The run waits until it is given `signedIn`. */
  | { event: "login.needed"; data: { harness: string; account?: string } };
