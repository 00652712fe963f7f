// What starts and resumes a graph's run. The command has checked the graph against its file's rules.
import * as v from "valibot";
import { Budget } from "../../api/budget.ts";
import { Command, TimeoutMs } from "../../api/sandbox.ts";
import { HARNESS_IDS } from "../../base/names.ts";
import { Text, validate } from "../../base/validate.ts";
import type { GraphEvent, GraphInput, GraphSpec } from "../../graph/run/entries.ts";

export interface GraphShapes {
  spec: GraphSpec;
  input: GraphInput | undefined;
  /** The checkpoint of the source as it was copied. Runs that were rewound from one another have the same. */
  state: { baseId: string };
  event: GraphEvent;
}

const Caps = v.strictObject({ ...Budget.entries, deadlineMs: v.optional(v.pipe(v.number(), v.gtValue(0))) });
const Answers = v.optional(v.array(v.object({ gate: Text, choice: Text, note: v.optional(v.string()) })));

const Seats = v.strictObject({
  seat: v.optional(v.object({ harness: v.picklist(HARNESS_IDS), model: v.optional(Text), effort: v.optional(Text) })),
  account: v.optional(Text),
  command: v.optional(Text),
  credential: v.optional(v.string()),
  secrets: v.optional(v.array(Text)),
});

const Terms = v.strictObject({
  seats: v.optional(Seats),
  budget: v.optional(Caps),
  answers: Answers,
  defaultAnswers: Answers,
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

const GraphFile = v.looseObject({
  graph: v.looseObject({ ...FLOW, budget: v.required(Caps, ["maxIterations", "maxTokens"]) }),
  source: v.looseObject({ name: v.string(), text: v.string() }),
});

const Strings = v.record(v.string(), v.string());
const Shell = v.object({
  canSignIn: v.optional(v.boolean()),
  seatCommand: v.optional(v.object({ cwd: Text, env: Strings, printed: v.optional(Strings) })),
});

const Spec = v.pipe(
  v.object({
    plan: v.optional(GraphFile),
    rewind: v.optional(v.object({ runId: Text, visit: Text })),
    terms: v.optional(Terms, {}),
    shell: v.optional(Shell),
  }),
  v.check(({ plan, rewind }) => !plan !== !rewind, "takes either plan or rewind"),
);

const Input = v.object({
  terms: v.optional(Terms),
  revision: v.optional(GraphFile),
  shell: v.optional(Shell),
  signedIn: v.optional(v.boolean()),
});

export const SPEC = Spec as v.GenericSchema as v.GenericSchema<unknown, GraphSpec>;
export const INPUT = Input as v.GenericSchema as v.GenericSchema<unknown, GraphInput>;

/** The parts of a graph that go to the engine are held to the schemas of its routes. */
export const validRequest = <Schema extends v.GenericSchema>(schema: Schema, request: unknown): v.InferOutput<Schema> =>
  validate(schema, request, "VALIDATION_ERROR", "The graph is not valid");
