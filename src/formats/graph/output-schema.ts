// A node's `output`. A mistake in it would otherwise show only once an agent had been paid to answer.

import * as v from "valibot";
import { tryRead } from "../../base/try-read.ts";
import { advise, checkedBy, isObject, listOf, mapOf, oneOf, Quantity, rule, Words } from "../profile/shapes.ts";
import { valueAt } from "./match.ts";

const UNBOUNDED = { max: Number.MAX_SAFE_INTEGER };
const Type = oneOf(["object", "array", "string", "number", "integer", "boolean", "null"], {
  bool: "boolean",
  int: "integer",
  list: "array",
  text: "string",
});

const isPattern = (text: string): boolean => tryRead(() => new RegExp(text, "u")) !== undefined;
const Pattern = v.pipe(Words, v.check(isPattern, advise("is not a regular expression", "Check its brackets.")));
const NotASchema = v.never(advise("must be a JSON Schema", "Write {type: string}, for example."));

function schemaWithin(root: unknown): v.GenericSchema {
  const Part: v.GenericSchema = v.lazy((input) => {
    if (typeof input === "boolean") return v.boolean();
    return isObject(input) ? Keywords : NotASchema;
  });
  const leadsSomewhere = (ref: string): boolean => /^#(\/|$)/.test(ref) && valueAt(root, ref.slice(1)) !== undefined;
  const each = (keys: string, schema: v.GenericSchema): v.ObjectEntries =>
    Object.fromEntries(keys.split(" ").map((key) => [key, v.optional(schema)]));
  const Keywords = v.looseObject({
    type: v.optional(v.lazy((input) => (Array.isArray(input) ? listOf(Type) : Type))),
    required: v.optional(listOf(Words, UNBOUNDED)),
    enum: v.optional(listOf(v.unknown(), { min: 1, ...UNBOUNDED })),
    pattern: v.optional(Pattern),
    patternProperties: v.optional(mapOf(Part, Pattern)),
    items: v.optional(v.lazy((input) => (Array.isArray(input) ? listOf(Part) : Part))),
    $ref: v.optional(
      v.pipe(Words, v.check(leadsSomewhere, advise("leads nowhere", "Point inside this schema, as in #/$defs/name."))),
    ),
    ...each("properties $defs definitions", mapOf(Part)),
    ...each("allOf anyOf oneOf prefixItems", listOf(Part, { min: 1 })),
    ...each("additionalProperties contains not if then else", Part),
    ...each("minimum maximum minLength maxLength minItems maxItems", Quantity),
  });
  return Keywords;
}

const AnyObject = v.record(v.string(), v.unknown());
const SHAPING = ["type", "properties", "items", "required", "enum", "const", "allOf", "anyOf", "oneOf", "not", "$ref"];

const SaysSomething = rule<unknown>((schema) =>
  SHAPING.some((keyword) => Object.hasOwn(schema as object, keyword))
    ? []
    : [{ path: ["type"], message: advise("is missing", "Write {type: object, properties: {…}, required: […]}.") }],
);

export const OutputSchema = checkedBy(AnyObject, (input) =>
  isObject(input) ? v.pipe(schemaWithin(input), SaysSomething) : NotASchema,
);
