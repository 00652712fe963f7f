// Fields that drive features of Tangle's hosted service.
import * as v from "valibot";
import {
  Effort,
  Harness,
  Permissions,
  type ProfileHarness,
  REASONING_EFFORTS,
  type ReasoningEffort,
  ToolSwitches,
} from "./agent-fields.ts";
import { advise, Filled, fields, listOf, oneOf, Quantity, rule, Switch, taggedBy, uniqueBy, Words } from "./shapes.ts";
import { HeaderName, SecretKey, VariableName } from "./values.ts";

const matching = (pattern: RegExp, what: string, example: string): v.GenericSchema<string> =>
  v.pipe(Words, v.regex(pattern, advise(`must be ${what}`, `Write it like ${example}.`)));

export const Positive = v.pipe(Quantity, v.gtValue(0, advise("must be above 0", "Raise it, or leave it out.")));
export const Count = v.pipe(Positive, v.integer(advise("must be a whole number", "Round it.")));

export const Connections = listOf(
  fields({ connectionId: Filled, capabilities: listOf(Filled, { min: 1 }), alias: v.optional(Filled) }),
);

export const Confidential = fields({
  tee: v.optional(Words),
  attestationNonce: v.optional(Words),
  sealed: v.optional(Switch),
  attestationRefresh: v.optional(Switch),
});

const EFFORTS_OF: Partial<Record<ProfileHarness, readonly ReasoningEffort[]>> = {
  "claude-code": REASONING_EFFORTS.slice(REASONING_EFFORTS.indexOf("low")),
  "kimi-code": ["none", "high"],
  "cli-base": ["none"],
  nanoclaw: ["none"],
};

const Seat = v.pipe(
  fields({
    harness: Harness,
    provider: matching(/^[a-z\d][a-z\d._-]*$/, "a lowercase name", "anthropic"),
    model: Filled,
    selector: taggedBy(
      "kind",
      {
        "all-eligible": fields({ kind: v.literal("all-eligible") }),
        seat: fields({ kind: v.literal("seat"), id: Filled }),
      },
      () => 'Write {"kind":"all-eligible"} or {"kind":"seat","id":"…"}.',
    ),
    reasoningEffort: v.optional(Effort),
    credentialSource: v.optional(oneOf(["router", "api-key", "subscription", "managed"])),
    tools: ToolSwitches,
    permissions: Permissions,
  }),
  rule(({ harness, reasoningEffort }) => {
    const efforts = EFFORTS_OF[harness];
    if (!reasoningEffort || !efforts || efforts.includes(reasoningEffort)) return [];
    return [
      { path: ["reasoningEffort"], message: advise(`is not one that ${harness} has`, `Use ${efforts.join(", ")}.`) },
    ];
  }),
);
export const Seats = listOf(Seat, { min: 1 });

const ProxySecret = fields({
  envName: VariableName,
  hosts: listOf(
    matching(/^(?:[a-z\d][a-z\d-]{0,62}\.)+[a-z][a-z\d-]{0,62}$/, "a lowercase host name", "api.example.com"),
    { min: 1 },
  ),
  secretRef: fields({ kind: oneOf(["secret-ref"]), key: SecretKey }),
  presentation: taggedBy(
    "type",
    {
      bearer: fields({ type: v.literal("bearer") }),
      basic: fields({ type: v.literal("basic"), username: Words }),
      header: fields({ type: v.literal("header"), name: HeaderName }),
      query: fields({ type: v.literal("query"), name: Filled }),
    },
    () => 'Write {"type":"bearer"}, for example.',
  ),
  methods: v.optional(listOf(Filled)),
  paths: v.optional(listOf(Filled)),
  placeholderFormat: v.optional(oneOf(["opaque", "jwt"])),
  ttlSeconds: v.optional(Count),
});
export const ProxySecrets = v.pipe(listOf(ProxySecret), uniqueBy("envName"));

const Generation = matching(/^kg_[\da-f]{64}$/, "a generation id", "kg_ and 64 hex digits");
export const Knowledge = v.pipe(
  listOf(fields({ sourceId: Filled, generation: Generation }), { max: 16 }),
  uniqueBy("sourceId"),
);
