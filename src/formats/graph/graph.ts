// A graph that has been checked, with its parameters filled in. Journals store it: add only optional fields.
import type { HarnessId } from "../../base/names.ts";
import type { AgentProfile } from "../profile/schema.ts";

export type Scalar = string | number | boolean | null;

/** Has exactly one of `equals`, `in` and `exists`. */
export interface Match {
  node?: string;
  pointer: string;
  equals?: Scalar;
  in?: Scalar[];
  exists?: boolean;
}

/** `harness/model@effort`. */
export interface SeatSpec {
  harness: HarnessId;
  model?: string;
  effort?: NonNullable<AgentProfile["model"]>["reasoningEffort"];
}

export interface AgentNode {
  kind: "agent";
  id: string;
  /** Its refs are all inline by the time a run starts. */
  profile?: AgentProfile;
  /** Best first. */
  seats?: SeatSpec[];
  /** Hub providers. */
  needs?: string[];
  /** A JSON Schema for its answer. */
  output?: Record<string, unknown>;
  timeoutMs?: number;
}

export interface CommandNode {
  kind: "command";
  id: string;
  run: string;
  timeoutMs?: number;
}

export interface GateNode {
  kind: "gate";
  id: string;
  question: string;
  choices: string[];
  /** The choices that ask for a note, which the next node gets. */
  explain?: string[];
}

export type GraphNode = AgentNode | CommandNode | GateNode;

/** What becomes of parallel branches' files: they are merged, or the join's node picks one branch's. */
export type JoinFiles = "merge" | "pick";

export type RouteTarget = { nodes: string[] } | { stop: string } | { finish: string };

export interface RouteEdge {
  kind: "routes";
  /** Several make a join. */
  from: string[];
  /** Several nodes make a fork. */
  to: RouteTarget;
  /** All must hold. */
  when?: Match[];
  evidence?: string[];
  /** Only if the file gives one. */
  maxTraversals?: number;
  continuity?: "fresh" | "resume";
  files?: JoinFiles;
}

export interface GraphBudget {
  /** Visits to agents. */
  maxIterations: number;
  maxTokens: number;
  maxUsd?: number;
  deadlineMs?: number;
}

/** It is its source's only edge. Has exactly one of `to` and `graph`. */
export interface MapEdge {
  kind: "maps";
  from: string;
  pointer: string;
  /** An agent or command with no edges of its own. */
  to?: string;
  graph?: Flow;
  join: string;
  maxItems: number;
  concurrency: number;
  onItemFailure: "fail" | "collect";
  /** Caps dollars whenever the graph does. */
  itemBudget?: GraphBudget;
  files?: JoinFiles;
}

export interface DelegateEdge {
  kind: "delegates";
  from: string;
  to: string;
  maxTraversals?: number;
}

/** `analyst` reads each result of the workers in `over`, and `to` is told what it found. */
export interface AnalyzeEdge {
  kind: "analyzes";
  analyst: string;
  over: string[];
  to: string;
  maxTraversals?: number;
}

export type GraphEdge = RouteEdge | MapEdge | DelegateEdge | AnalyzeEdge;

/** The file's `check` or `deliverable`. Whichever of `when` and `command` it has must pass. */
export interface GraphCheck {
  describe?: string;
  when?: Match[];
  command?: { command: string; timeoutMs?: number };
}

/** A graph without the budget, as a map runs it for each item. */
export interface Flow {
  name?: string;
  describe?: string;
  /** Gates come last. */
  nodes: GraphNode[];
  /** With none, the root delegates. */
  entry?: { node: string; task: unknown }[];
  edges: GraphEdge[];
  check: GraphCheck;
}

export interface Graph extends Flow {
  budget: GraphBudget;
}

/** A graph file as it was read. */
export interface GraphSource {
  /** What `graph run` takes for it, or else its file's name. */
  name: string;
  origin: "file" | "saved" | "built-in";
  path?: string;
  text: string;
}

export const DEFAULT_TRAVERSALS = 32;

/** The node that supervises a flow with no entry. */
export const rootOf = ({ nodes, edges }: Flow): string =>
  edges.find((edge) => edge.kind === "delegates")?.from ?? (nodes[0]?.id as string);
