// What starts and resumes a graph's run. The command has checked the graph against its file's rules.
// Runs store these, and users keep them across releases: add only optional fields.

import * as v from "valibot";
import { Harness } from "../../api/harness.ts";
import { Command, type CreateSandboxInput, TimeoutMs } from "../../api/sandbox.ts";
import { wholeNumber } from "../../api/schemas.ts";
import type { VerifyRequest } from "../../api/verification.ts";
import { LIMITS, type RuntimeId } from "../../base/names.ts";
import { Text } from "../../base/validate.ts";
import type { Graph, GraphSource } from "../../formats/graph/graph.ts";
import { REASONING_EFFORTS } from "../../formats/profile/agent-fields.ts";

export interface Plan {
  graph: Graph;
  source: GraphSource;
  /** As typed after --param. */
  params: Record<string, string>;
  runtime?: RuntimeId;
  /** An agent that later reads the run, to analyze or repair it, is held to this too. */
  network?: CreateSandboxInput["network"];
  /** The terms of the graph's check. */
  protection?: Omit<VerifyRequest, "command" | "timeoutMs">;
  rewoundFrom?: string;
  /** A server runs it, so the commands in its advice need --cloud. */
  cloud?: boolean;
}

const Caps = v.strictObject({
  maxTokens: v.optional(wholeNumber(0)),
  maxUsd: v.optional(v.pipe(v.number(), v.minValue(0), v.maxValue(LIMITS.budgetUsd))),
  maxIterations: v.optional(wholeNumber(0)),
  deadlineMs: v.optional(v.pipe(v.number(), v.minValue(0))),
});

const FLOW = {
  nodes: v.array(
    v.looseObject({
      kind: v.picklist(["agent", "command", "gate"]),
      id: Text,
      run: v.optional(Command),
      timeoutMs: v.optional(TimeoutMs),
    }),
  ),
  edges: v.array(v.looseObject({ kind: Text, graph: v.optional(v.lazy(() => Flow)) })),
  check: v.looseObject({}),
};
const Flow: v.GenericSchema = v.looseObject(FLOW);

/** Only its outline is checked here. Its other parts are checked where the engine uses them. */
const CheckedGraph: v.GenericSchema = v.looseObject({
  graph: v.looseObject({ ...FLOW, budget: Caps }),
  source: v.looseObject({ name: v.string(), text: v.string() }),
});

/** `gate` is a gate's id, or that of one visit to it. */
const GateAnswer = v.object({ gate: Text, choice: Text, note: v.optional(v.string()) });
export type GateAnswer = v.InferOutput<typeof GateAnswer>;

/** The seat flags. */
const SeatOptions = v.strictObject({
  seat: v.optional(
    v.object({
      harness: Harness,
      model: v.optional(Text),
      effort: v.optional(v.picklist(REASONING_EFFORTS)),
    }),
  ),
  account: v.optional(Text),
  command: v.optional(Text),
  credential: v.optional(v.string()),
  /** The names of the stored secrets that profiles and check nodes may use. */
  secrets: v.optional(v.array(Text)),
});
export type SeatOptions = v.InferOutput<typeof SeatOptions>;

/** What a run is started or resumed with. Each part holds until a resume replaces it. */
const Terms = v.strictObject({
  seats: v.optional(SeatOptions),
  budget: v.optional(Caps),
  /** They replace what is still queued for the same gates. */
  answers: v.optional(v.array(GateAnswer)),
  /** With these no gate waits: it takes its own in turn and then the last again, or else its first choice. */
  defaultAnswers: v.optional(v.array(GateAnswer)),
});
export type Terms = v.InferOutput<typeof Terms>;

const Strings = v.record(v.string(), v.string());

/** What the run may use of the command that watches it. It is never stored. */
const Shell = v.object({
  /** Somebody is at the terminal, and can sign in. */
  canSignIn: v.optional(v.boolean()),
  /** Where the seat command runs, and by agent what it has just printed there. */
  seatCommand: v.optional(v.object({ cwd: Text, env: Strings, printed: v.optional(Strings) })),
});
export type Shell = v.InferOutput<typeof Shell>;

export const GraphSpec = v.pipe(
  v.object({
    plan: v.optional(CheckedGraph as v.GenericSchema<unknown, Plan>),
    /** Starts from another run's results, except those that depend on `visit`. */
    rewind: v.optional(v.object({ runId: Text, visit: Text })),
    terms: v.optional(Terms, {}),
    shell: v.optional(Shell),
  }),
  v.check(({ plan, rewind }) => !plan !== !rewind, "takes either plan or rewind"),
);
export type GraphSpec = v.InferOutput<typeof GraphSpec>;

export const GraphInput = v.object({
  terms: v.optional(Terms),
  revision: v.optional(CheckedGraph as v.GenericSchema<unknown, Pick<Plan, "graph" | "source">>),
  shell: v.optional(Shell),
  signedIn: v.optional(v.boolean()),
});
export type GraphInput = v.InferOutput<typeof GraphInput>;
