// The shape of a graph file once its parameters are filled in. Nothing here transforms: what passes is as written.
import * as v from "valibot";
import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { AgentProfile } from "../profile/schema.ts";
import {
  advise,
  checkedBy,
  Filled,
  fields,
  isObject,
  listOf,
  mapOf,
  oneOf,
  Quantity,
  rule,
  Switch,
  taggedBy,
  Words,
} from "../profile/shapes.ts";
import { NOTE_FACTS, unknownFactIn } from "./note-facts.ts";
import { OutputSchema } from "./output-schema.ts";
import { parseSeat } from "./seat.ts";

const PARAM_TYPES = ["string", "number", "integer", "boolean", "object", "array", "null"] as const;
const RESERVED_IDS = ["params", "trigger", "__proto__"];
const DIRECTIVES = ["delegates/worker-brief", "analyzes/findings-report"];

const Prose = v.optional(Words);
const has = (input: unknown, key: string): boolean => isObject(input) && Object.hasOwn(input, key);

const many = <Item extends v.GenericSchema>(item: Item, min = 0): ReturnType<typeof listOf<Item>> =>
  listOf(item, { min, max: Number.MAX_SAFE_INTEGER });

/** A union that reports only the problems of the form that was meant. */
function either<Usual extends v.GenericSchema, Other extends v.GenericSchema>(
  usual: Usual,
  other: Other,
  isOther: (input: unknown) => boolean,
): v.UnionSchema<[Usual, Other], undefined> {
  return checkedBy(v.union([usual, other]), (input) => (isOther(input) ? other : usual));
}

/** A field of Tangle's format that we cannot honour. */
const refused = (why: string, instead: string): v.OptionalSchema<v.GenericSchema<never>, undefined> =>
  v.optional(v.never(advise(`is not supported: ${why}`, instead)));

const exactlyOne = <Input extends object>(...keys: (keyof Input & string)[]): v.RawCheckAction<Input> =>
  v.rawCheck(({ dataset: { value }, addIssue }) => {
    const given = keys.filter((key) => has(value, key));
    if (!isObject(value) || given.length === 1) return;
    const message = given.length === 0 ? `needs one of ${keys.join(", ")}` : `has ${given.join(" and ")}`;
    addIssue({ message: advise(message, given.length === 0 ? "Add one." : "Keep one.") });
  });

const atLeast = (least: number): v.GenericSchema<number> =>
  v.pipe(
    Quantity,
    v.integer(advise("must be a whole number", "Round it.")),
    v.minValue(least, advise(`must be at least ${least}`, "Raise it.")),
    v.maxValue(Number.MAX_SAFE_INTEGER, advise("is too large", "Lower it.")),
  );
const [Count, Cap] = [atLeast(1), atLeast(0)];
const fitsTimer = v.maxValue<number, number, string>(
  LIMITS.timeoutMs,
  advise("is longer than a timer can wait", `Use ${LIMITS.timeoutMs} or less.`),
);
const Milliseconds = v.pipe(Count, fitsTimer);
const Dollars = v.pipe(
  Quantity,
  v.minValue(0, advise("must be at least 0", "Raise it, or leave it out.")),
  v.maxValue(LIMITS.budgetUsd, advise(`is above ${LIMITS.budgetUsd}`, "Lower it.")),
);

const Command = v.pipe(
  Words,
  v.regex(/\S/, advise("must not be blank", "Give a shell command.")),
  v.check((text) => !text.includes("\0"), advise("must not hold a NUL byte", "Remove it.")),
);

// A visit's id, such as `split#1[0]/review#2`, and `--param gate.<id>=…` must read only one way.
const Id = v.pipe(
  Filled,
  v.maxLength(128, advise("is longer than 128 characters", "Shorten it.")),
  v.check((id) => !/[#/[\]()=\p{Cc}]/u.test(id), advise("must not hold any of #/[]()=", "Use letters, digits and -.")),
  v.check((id) => !RESERVED_IDS.includes(id), advise("is a reserved word", "Choose another id.")),
);

const Seat = v.pipe(
  Words,
  v.rawCheck(({ dataset, addIssue }) => {
    try {
      if (dataset.typed) parseSeat(dataset.value);
    } catch (thrown) {
      const { cause, nextStep } = TangleError.from(thrown).advice;
      addIssue({ message: advise(`is not a seat: ${cause}`, nextStep) });
    }
  }),
);

const Scalar = v.union(
  [v.string(), v.number(), v.boolean(), v.null()],
  advise("must be text, a number, true, false or null", "Point at one value inside it."),
);
const Pointer = v.pipe(
  Words,
  v.regex(
    /^(\/([^~/]|~[01])*)*$/,
    advise("is not a JSON Pointer", 'Begin each key with /, as in /review/verdict; "" is the whole result.'),
  ),
);

const match = {
  node: v.optional(Filled),
  pointer: Pointer,
  equals: v.optional(Scalar),
  in: v.optional(many(Scalar, 1)),
  exists: v.optional(Switch),
};
const matchAdvice = { instead: () => "Write {pointer: /ok, equals: true}, for example." };
const Match = v.pipe(fields(match, matchAdvice), exactlyOne("equals", "in", "exists"));
const When = either(Match, fields({ all: many(Match, 1) }), (input) => has(input, "all"));
export type When = v.InferOutput<typeof When>;

const CheckCommand = either(
  fields({ command: Command, timeoutMs: v.optional(Milliseconds) }),
  Command,
  (input) => typeof input === "string",
);

const Check = either(
  either(
    v.pipe(fields({ ...match, describe: Prose }, matchAdvice), exactlyOne("equals", "in", "exists")),
    fields({ all: many(Match, 1), describe: Prose }),
    (input) => has(input, "all"),
  ),
  fields({ command: CheckCommand, describe: Prose }),
  (input) => has(input, "command"),
);

const Deliverable = v.pipe(
  fields({ checkRef: Prose, when: v.optional(When), command: v.optional(CheckCommand), describe: Prose }),
  rule(({ checkRef, when, command }) => {
    if (when || command) return [];
    const message = checkRef ? "is not supported alone: it names code in Tangle's service" : "is missing";
    return [{ path: [checkRef ? "checkRef" : "when"], message: advise(message, "Add a when or a command.") }];
  }),
);

/** A limit that is left out is no cap. */
const Budget = fields({
  maxIterations: v.optional(Cap),
  maxTokens: v.optional(Cap),
  maxUsd: v.optional(Dollars),
  deadlineMs: v.optional(v.pipe(Cap, fitsTimer)),
  resources: refused("only visits, tokens, dollars and time are metered", "Remove it."),
});

const AgentNode = fields(
  {
    id: Id,
    profile: v.optional(either(AgentProfile, Filled, (input) => typeof input === "string")),
    seat: v.optional(either(Seat, many(Seat, 1), Array.isArray)),
    needs: v.optional(many(Filled)),
    output: v.optional(OutputSchema),
    timeoutMs: v.optional(Milliseconds),
  },
  {
    instead: (input) => `Write {id: ${typeof input === "string" ? input : "name"}}.`,
    misplaced: {
      name: "Did you mean id?",
      prompt: "Move it to profile.prompt.appendSystemPrompt.",
      task: "Move it to entry, as {node, task}.",
      model: "Write seat: harness/model.",
      harness: "Write seat: harness/model.",
      command: "Did you mean run?",
      question: "List gates under gates.",
    },
  },
);

const notBeside = (field: string): Record<string, string> =>
  Object.fromEntries(["profile", "seat", "needs", "output"].map((key) => [key, `Remove it, or remove ${field}.`]));
const CommandNode = fields(
  { id: Id, run: Command, timeoutMs: v.optional(Milliseconds) },
  { misplaced: { ...notBeside("run"), check: "Keep one of run and check." } },
);

const OutputPath = v.pipe(
  Words,
  v.check(
    (path) => !/[\\\p{Cc}]/u.test(path) && path.split("/").every((part) => !["", ".", ".."].includes(part)),
    advise("is not a plain relative path", "Name a file inside the run's folder, as in out/report.json."),
  ),
);
const SecretName = v.pipe(
  Words,
  v.regex(/^[A-Za-z_]\w*$/, advise("is not a variable's name", "Use letters, digits and _.")),
);

const CheckNode = fields(
  {
    id: Id,
    check: fields(
      {
        command: Command,
        timeoutMs: v.optional(Milliseconds),
        secrets: v.optional(listOf(SecretName)),
        outputs: v.optional(
          fields({ paths: listOf(OutputPath, { min: 1 }), maxFileBytes: Count, maxTotalBytes: Count }),
        ),
        environment: v.optional(v.unknown()),
        egress: v.optional(v.unknown()),
        resources: v.optional(v.unknown()),
        runtime: v.optional(v.unknown()),
      },
      { instead: () => "Write check: {command: …}." },
    ),
  },
  { misplaced: { ...notBeside("check"), timeoutMs: "Move it into check." } },
);
export type CheckFile = v.InferOutput<typeof CheckNode>["check"];

const Node = either(
  either(AgentNode, CheckNode, (input) => has(input, "check")),
  CommandNode,
  (input) => has(input, "run"),
);
export type NodeFile = v.InferOutput<typeof Node>;

/** `explain` lists the choices that ask for a note, which the next node gets. */
const Gate = fields({ id: Id, question: Filled, choices: many(Filled, 1), explain: v.optional(many(Filled)) });

const Directive = v.optional(
  v.pipe(
    fields({ surface: Words, version: Quantity }),
    v.check(
      ({ surface, version }) => DIRECTIVES.includes(surface) && version === 1,
      advise(
        `is not supported: only version 1 of ${DIRECTIVES.join(" and ")} is known`,
        "Remove it, and put its instructions in the node's profile.",
      ),
    ),
  ),
);

const Several = v.pipe(
  many(Filled),
  v.minLength(2, advise("must list two or more nodes", "Write a single node without brackets.")),
  v.check((ids) => new Set(ids).size === ids.length, advise("lists a node twice", "Keep one.")),
);
const Ends = either(Filled, Several, Array.isArray);
const Ending = either(fields({ finish: Filled }), fields({ stop: Filled }), (input) => has(input, "stop"));
/** What becomes of parallel branches' files: they are merged, or the join's node picks one branch's. */
const Files = v.optional(oneOf(["merge", "pick"]));
const Continuity = v.optional(oneOf(["fresh", "resume"]));
const capped = { maxTraversals: v.optional(Count), directive: Directive };

const Route = fields(
  {
    kind: v.literal("routes"),
    from: Ends,
    to: either(Ends, Ending, isObject),
    when: v.optional(When),
    evidence: v.optional(many(Filled)),
    continuity: Continuity,
    files: Files,
    ...capped,
  },
  { misplaced: { if: "Did you mean when?", condition: "Did you mean when?", max: "Did you mean maxTraversals?" } },
);

const ItemFlow: v.GenericSchema<unknown> = v.lazy(() => InlineFlow);

const MapEdge = v.pipe(
  fields({
    kind: v.literal("maps"),
    from: Filled,
    pointer: Pointer,
    to: v.optional(Filled),
    graph: v.optional(ItemFlow),
    join: Filled,
    maxItems: Count,
    concurrency: Count,
    onItemFailure: oneOf(["fail", "collect", "all-or-refuse", "settled-subset"]),
    itemBudget: v.optional(Budget),
    files: Files,
    directive: Directive,
  }),
  exactlyOne("to", "graph"),
);

const Edge = taggedBy(
  "kind",
  {
    routes: Route,
    maps: MapEdge,
    delegates: fields({ kind: v.literal("delegates"), from: Filled, to: Filled, continuity: Continuity, ...capped }),
    analyzes: fields({ kind: v.literal("analyzes"), analyst: Filled, over: many(Filled, 1), to: Filled, ...capped }),
  },
  () => "Write {kind: routes, from: …, to: …}.",
);
export type EdgeFile = v.InferOutput<typeof Edge>;

const flow = {
  graph: v.optional(Filled),
  describe: Prose,
  nodes: many(Node, 1),
  gates: v.optional(many(Gate)),
  entry: v.optional(many(either(Filled, fields({ node: Filled, task: v.optional(v.unknown()) }), isObject), 1)),
  edges: many(Edge),
  check: v.optional(Check),
  deliverable: v.optional(Deliverable),
};

const InlineFlow = v.pipe(
  fields(
    { ...flow, budget: v.optional(Budget) },
    { instead: () => "Write the item's graph in place, with its nodes, entry and edges." },
  ),
  rule(({ check, deliverable }) =>
    check && deliverable ? [{ path: ["deliverable"], message: advise("is given with check", "Keep one.") }] : [],
  ),
);
export type FlowFile = v.InferOutput<typeof InlineFlow>;

export const Param = fields(
  { type: v.optional(oneOf(PARAM_TYPES)), default: v.optional(v.unknown()), describe: Prose },
  {
    instead: (input) => (input === null ? "Write {type: string}." : `Write {default: ${JSON.stringify(input)}}.`),
    misplaced: { description: "Did you mean describe?", required: "Remove it: one with no default is required." },
  },
);
export type Param = v.InferOutput<typeof Param>;

const ParamName = v.pipe(
  Words,
  v.regex(/^[\w-]+$/, advise("is not a parameter's name", "Use letters, digits, _ and -.")),
);

const NoteText = v.pipe(
  Words,
  v.check(
    (text) => unknownFactIn(text) === undefined,
    ({ input }) => advise(`names {${unknownFactIn(input)}}, which is not a fact`, `Use ${NOTE_FACTS.join(", ")}.`),
  ),
);
const Moment = v.pipe(
  v.union([v.string(), v.number()], advise("must be a time", "Write it as 2030-01-31T18:00:00Z.")),
  v.check(
    (time) => (typeof time === "number" || /^\d{4}-\d\d-\d\d/.test(time)) && new Date(time).getTime() > 0,
    advise("is not a time", "Write it as 2030-01-31T18:00:00Z, or in milliseconds since 1970."),
  ),
);

/** How a root is sent back while the check is unmet. `profile` has the words of the note that it gets. */
const Continuation = fields({
  deadline: Moment,
  maxBarren: Count,
  profile: fields({
    id: Filled,
    opening: v.pipe(NoteText, v.nonEmpty(advise("must not be empty", "Say that the check failed."))),
    plan: NoteText,
    rules: NoteText,
    headings: fields({
      failures: NoteText,
      protected: NoteText,
      changed: NoteText,
      findings: NoteText,
      bar: NoteText,
      plan: NoteText,
      rules: NoteText,
    }),
    barRule: v.optional(NoteText),
    questions: v.optional(many(Filled)),
    panelModel: Prose,
  }),
  failures: oneOf(["verbatim", "off"]),
  panel: v.literal("off", advise("is not supported unless it is off: a panel is code in a host program", "Write off.")),
  bar: oneOf(["on", "off"]),
  reference: Prose,
  session: refused("the root always goes on in its own conversation", "Remove it."),
});
export type Continuation = v.InferOutput<typeof Continuation>;

export const GraphFile = v.pipe(
  fields(
    {
      $schema: Prose,
      params: v.optional(mapOf(Param, ParamName)),
      ...flow,
      budget: Budget,
      workspace: v.optional(oneOf(["cwd", "fresh"])),
      continuation: v.optional(Continuation),
      on: v.optional(v.unknown()),
      digest: refused("only Tangle's own tools can compute it", "Remove it, and pin the file with git."),
    },
    {
      instead: () => "A graph has nodes, entry, edges, budget and check.",
      misplaced: { name: "Did you mean graph?", description: "Did you mean describe?" },
    },
  ),
  exactlyOne("check", "deliverable"),
);
